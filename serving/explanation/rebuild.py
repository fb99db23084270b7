"""One company's tables and panel, built again as its release built them."""

from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from ...core.errors import SteelyardError
from ...core.months import parse_month
from ...core.settings import Settings
from ...core.tables import Tables
from ...core.workspace import Workspace
from ...feature_repo.releases import ReleaseRecord
from ...panel.build import build_panel, known_by
from ...panel.corrections import Corrections, corrected, read_corrections


@dataclass(frozen=True)
class Rebuilt:
    settings: Settings
    tables: Tables  # as known in the release's month
    rows: pl.DataFrame  # of the panel


def rebuild(workspace: Workspace, release: ReleaseRecord, company_id: str) -> Rebuilt:
    settings, month = Settings.model_validate(release.settings), parse_month(release.month)
    tables = workspace.company_tables(company_id)
    own = []
    for correction in read_corrections(workspace.corrections).values:
        with suppress(SteelyardError):  # another company's
            corrected(tables, Corrections(correction=[correction]))
            own.append(correction)
    tables = known_by(corrected(tables, Corrections(correction=own)), month, settings)
    if not tables["prices"].height:
        raise SteelyardError(f"The tables hold no prices for {company_id}.")
    return Rebuilt(settings, tables, build_panel(tables, settings, month).rows)
