"""The trail from each feature to its inputs, shown only if they give the value that was published."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import polars as pl

from ...core.errors import SteelyardError
from ...core.months import format_month, parse_month
from ...core.workspace import Workspace
from ...feature_repo.catalogue import MEASURED, VIEWS
from ...feature_repo.compute import with_inputs
from ...feature_repo.extended import extended_view
from ...feature_repo.extras import extras_view
from ...feature_repo.releases import open_release
from .parts import Driver, Explanation, Trail, number_text
from .rebuild import Rebuilt, rebuild
from .sources import Sources

_CHANGED = (
    "The tables or corrections have changed since this release. The trails come from them as they are now, "
    "and one that no longer gives the published value is withheld. Run `steelyard materialize`."
)


class _Formula(NamedTuple):
    feature: str
    definition: str
    value: pl.Expr
    ranked: bool = False  # a percentile depends on other companies too
    is_category: bool = False


class _Measurement(NamedTuple):
    formula: _Formula
    month: int  # the last in which the feature had a value; the published month if there is none to carry
    value: Any
    inputs: dict[str, Any]


def trails(workspace: Workspace, found: Explanation) -> dict[str, Trail]:
    """By feature. What stands in their way goes into the explanation's notes."""
    state = workspace.state
    if state.release != found.release:
        found.notes.append("No trail is shown, as this workspace does not hold the release's tables.")
        return {}
    try:
        company = rebuild(workspace, open_release(workspace, found.release).record, found.company_id)
        changed = state.built_from != workspace.data_fingerprint()
        measured = dict(_measurements(company, parse_month(found.month)))
    except (SteelyardError, FileNotFoundError) as error:  # as when an ingest replaces the tables
        found.notes.append(f"No trail is shown. {error}")
        return {}
    if changed:
        found.notes.append(_CHANGED)
    sources = Sources(company, sorted({measurement.month for measurement in measured.values()}))
    return {
        driver.feature: _trail(driver, measured.get(driver.feature), sources, found.month, changed)
        for driver in found.drivers
    }


def _trail(
    driver: Driver, measured: _Measurement | None, sources: Sources, month: str, changed: bool
) -> Trail:
    if measured is None or not _gives(measured, driver, month):
        return Trail("", "Withheld: the tables no longer give the published value.")
    formula, notes = measured.formula, []
    if measured.value is None:
        notes.append(f"Missing in {month}, with no earlier value to carry forward, so it is 0.")
    elif driver.missing:
        notes.append(f"Missing in {month}, so it is carried forward from {format_month(measured.month)}.")
    if measured.value is not None and formula.ranked:
        notes.append(f"It is the percentile of {number_text(measured.value)} among that month's members.")
    if changed and (formula.ranked or formula.is_category):
        notes.append("Not confirmed: the release may have had other numbers.")
    inputs = [sources.input(name, value, measured.month) for name, value in measured.inputs.items()]
    return Trail(formula.definition, " ".join(notes), inputs)


def _gives(measured: _Measurement, driver: Driver, month: str) -> bool:
    if driver.missing != (measured.value is None or format_month(measured.month) != month):
        return False
    if measured.formula.ranked or measured.formula.is_category:
        return True
    return math.isclose(measured.value or 0, float(driver.value), rel_tol=1e-6, abs_tol=1e-12)


def _measurements(company: Rebuilt, month: int) -> Iterator[tuple[str, _Measurement]]:
    age = month - pl.col("month")
    unbroken = age == pl.int_range(pl.len()).reverse()
    for inputs, formulas in _formulas(company):
        run = inputs.filter("in_universe").filter(unbroken, age <= company.settings.data.carry_months)
        values = run.select(_value(formula) for formula in formulas).to_dicts()
        rows = run.to_dicts()
        for formula in formulas if rows else ():
            known = [(row, value[formula.feature]) for row, value in zip(rows, values, strict=True)]
            row, value = next((pair for pair in reversed(known) if pair[1] is not None), known[-1])
            used = {name: row[name] for name in formula.value.meta.root_names()}
            yield formula.feature, _Measurement(formula, row["month"], value, used)


def _value(formula: _Formula) -> pl.Expr:
    usable = pl.lit(True) if formula.is_category else formula.value.cast(pl.Float32).is_finite()
    return pl.when(usable).then(formula.value).alias(formula.feature)


def _formulas(company: Rebuilt) -> Iterator[tuple[pl.DataFrame, list[_Formula]]]:
    """The panel's rows with the inputs of some features, and those features."""
    yield with_inputs(company.rows).collect(), [
        _Formula(feature.name, view.description, feature.value, feature.ranked)
        for view in VIEWS
        for feature in view.features
        if feature in MEASURED
    ]  # fmt: skip
    settings, optional = company.settings, []
    if settings.extended:
        optional.append(extended_view(company.tables, company.rows))
    if settings.features.extras:
        optional.append(extras_view(company.tables["extras"], company.rows, settings.data.stale_months))
    for view in optional:
        numbers = [_Formula(one.name, view.description, one.value, one.ranked) for one in view.numbers]
        categories = [_Formula(one.name, view.description, one.value, False, True) for one in view.categories]
        yield view.inputs, numbers + categories
