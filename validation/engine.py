"""Running suites in Great Expectations, in memory, with its telemetry and chatter off."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import great_expectations as gx
import polars as pl
from great_expectations.core import ExpectationSuiteValidationResult, ExpectationValidationResult
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)

from great_expectations.datasource.fluent.pandas_datasource import DataFrameAsset

from ..core.errors import SteelyardError
from .checks import Check, Fault, Outcome, Suite

_EXAMPLES = 3


@dataclass(frozen=True)
class SuiteRun:
    suite: Suite
    result: ExpectationSuiteValidationResult
    outcomes: list[Outcome]


def run_suites(suites: Sequence[Suite]) -> list[SuiteRun]:
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        analytics_enabled=False,
        progress_bars=ProgressBarsConfig(globally=False),
    )
    with quietly():
        source = gx.get_context(project_config=config, mode="ephemeral").data_sources.add_pandas("steelyard")
        return [_run(suite, source.add_dataframe_asset(suite.name)) for suite in suites]


@contextmanager
def quietly() -> Iterator[None]:
    logger = logging.getLogger("great_expectations")
    level = logger.level
    logger.setLevel(logging.CRITICAL + 1)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)


def _run(suite: Suite, asset: DataFrameAsset) -> SuiteRun:
    expectations = [
        expectation.copy(update={"meta": {"check": check.name}})
        for check in suite.checks
        for expectation in check.expectations
    ]
    rows = suite.rows.with_columns(pl.col(pl.Enum).cast(pl.String)).to_pandas()
    batch = asset.add_batch_definition_whole_dataframe("rows").get_batch({"dataframe": rows})
    # Waivers go by month, so monthly statistics need every failing row, not a sample.
    sample = max(len(rows), 1) if suite.checks[0].details is not None else _EXAMPLES
    result = batch.validate(
        gx.ExpectationSuite(suite.name, expectations=expectations),
        result_format={"result_format": "SUMMARY", "partial_unexpected_count": sample},
    )
    faults: dict[str, list[Fault]] = {check.name: [] for check in suite.checks}
    checks = {check.name: check for check in suite.checks}
    for failure in (part for part in result.results if not part.success):
        assert failure.expectation_config
        name = failure.expectation_config.meta["check"]
        faults[name] += _faults(suite, checks[name], failure)
    return SuiteRun(
        suite, result, [Outcome(check, suite.name, faults[name]) for name, check in checks.items()]
    )


def _faults(suite: Suite, check: Check, failure: ExpectationValidationResult) -> list[Fault]:
    if problem := _exception(failure):
        raise SteelyardError(f"The check {check.name} could not be run: {problem}")
    assert failure.expectation_config
    column = failure.expectation_config.kwargs.get("column")
    positions = failure.result.get("partial_unexpected_index_list") or []
    if check.details is not None:
        where = suite.rows[positions].select("column", "month")
        return [
            Fault(detail, *row) for detail, row in zip(check.details[positions], where.rows(), strict=True)
        ]
    if not positions:
        return [Fault(f"the observed value {failure.result.get('observed_value')}"[:200], column)]
    row = suite.rows.row(positions[0], named=True)
    example = ", ".join(f"{name} {_shown(row[name])}" for name in suite.key)
    value = f", which has {_shown(row[column])}" if column and column not in suite.key else ""
    count = failure.result["unexpected_count"]
    rows = f"{count:,} row{'s' * (count > 1)}, first" if suite.name.startswith("own_") else "the row with"
    return [Fault(f"{rows} {example}{value}", column)]


def _exception(failure: ExpectationValidationResult) -> str | None:
    """Great Expectations records an exception either directly or under the metric that raised it."""
    info = failure.exception_info or {}
    entries = [info] if "raised_exception" in info else info.values()
    return next((entry["exception_message"] for entry in entries if entry["raised_exception"]), None)


def _shown(value: object) -> str:
    return "blank" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
