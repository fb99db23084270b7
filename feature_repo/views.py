"""The views that a workspace's settings ask for, and their features."""

from collections import Counter

import polars as pl

from ..core.errors import SteelyardError
from ..core.settings import Settings
from ..core.tables import Tables
from ..panel.build import Panel, known_by
from .catalogue import VIEWS, View
from .compute import compute_features
from .extended import extended_view
from .extras import extras_view


def build_features(tables: Tables, panel: Panel, settings: Settings) -> tuple[tuple[View, ...], pl.DataFrame]:
    """The views in use, and company_id, month and their features for each open universe month."""
    optional = []
    if settings.extended:
        optional.append(extended_view(known_by(tables, panel.last_month, settings), panel.rows, panel.memory))
    if settings.features.extras:
        known = known_by({"extras": tables["extras"]}, panel.last_month, settings)
        optional.append(extras_view(known["extras"], panel.rows, settings.data.stale_months))
    views = (*VIEWS, *(view.view() for view in optional))
    name, uses = Counter(feature.name for view in views for feature in view.features).most_common(1)[0]
    if uses > 1:
        raise SteelyardError(f"Two columns of the extras table both give the feature {name}. Rename one.")

    features = compute_features(panel.rows, settings.data.carry_months)
    features = features.hstack(
        [column for view in optional for column in view.compute(settings.data.carry_months)]
    )
    return views, panel.memory.open(features)
