"""What the gate judges."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from ..core.tables import Tables
from ..feature_repo.catalogue import View
from ..panel.build import Panel
from ..panel.corrections import Corrections


@dataclass(frozen=True)
class Candidate:
    """A release that has been built and is not yet published."""

    tables: Tables  # corrected, from the panel's start; rows later than the panel are counted, not judged
    panel: Panel
    features: pl.DataFrame  # of the open months
    views: tuple[View, ...]
    previous: pl.DataFrame | None  # the last release's features, with company_id as text
    corrections: Corrections
    same_months: Collection[int] = ()  # known to equal the last release's, and so left out of `previous`
    closed: pl.LazyFrame | None = None  # the features before the open months, as the last release stores them
