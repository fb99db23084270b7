"""Running suites in Great Expectations, in memory, with its telemetry and chatter off."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from textwrap import shorten

import great_expectations as gx
import polars as pl
from great_expectations.core import ExpectationSuiteValidationResult, ExpectationValidationResult
from great_expectations.data_context.data_context.context_factory import project_manager
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.datasource.fluent.interfaces import Batch
from great_expectations.datasource.fluent.pandas_datasource import DataFrameAsset
from great_expectations.exceptions import DataContextRequiredError
from great_expectations.expectations import Expectation

from ..core.errors import SteelyardError
from .checks import Check, Fault, Outcome, Suite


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
    with quietly(), _keeping_callers_context():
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


@contextmanager
def _keeping_callers_context() -> Iterator[None]:
    """A new context becomes the library's global one, and a notebook may have its own."""
    theirs = None
    with suppress(DataContextRequiredError):
        theirs = project_manager.get_current_project()
    try:
        yield
    finally:
        project_manager.set_project(theirs)


def _run(suite: Suite, asset: DataFrameAsset) -> SuiteRun:
    expectations = [
        expectation.copy(update={"meta": {"check": check.name}})
        for check in suite.checks
        for expectation in check.expectations
    ]
    rows = suite.rows.with_columns(pl.col(pl.Enum).cast(pl.String)).to_pandas()
    batch = asset.add_batch_definition_whole_dataframe("rows").get_batch({"dataframe": rows})
    result = batch.validate(gx.ExpectationSuite(suite.name, expectations=expectations), result_format="BASIC")

    failures: dict[str, list[Expectation]] = {check.name: [] for check in suite.checks}
    for part in result.results:
        if not part.success and (failed := part.expectation_config):
            if problem := _exception(part):
                raise SteelyardError(f"The check {failed.meta['check']} could not be run: {problem}")
            failures[failed.meta["check"]].append(failed.to_domain_obj())

    def faults(check: Check) -> list[Fault]:
        failed = failures[check.name]
        return list(check.faults or (_example(suite, batch, part) for part in failed)) if failed else []

    return SuiteRun(suite, result, [Outcome(check, suite.name, faults(check)) for check in suite.checks])


def _example(suite: Suite, batch: Batch, failed: Expectation) -> Fault:
    """Run a failed expectation again, in the slower form that says which rows failed it."""
    found = batch.validate(failed, result_format="SUMMARY").result
    column = getattr(failed, "column", None)
    if not (positions := found.get("partial_unexpected_index_list")):
        return Fault(shorten(f"the observed value {_shown(found.get('observed_value'))}", 200), column)
    row, count = suite.rows.row(positions[0], named=True), found["unexpected_count"]
    key = ", ".join(f"{name} {_shown(row[name])}" for name in suite.key)
    value = f" and the value {_shown(row[column])}" if column and column not in suite.key else ""
    rows = f"{count:,} rows, the first" if suite.is_whole and count > 1 else "the row"
    return Fault(f"{rows} with {key}{value}", column)


def _exception(failure: ExpectationValidationResult) -> str | None:
    """Great Expectations records an exception either directly or under the metric that raised it."""
    info = failure.exception_info or {}
    entries = [info] if "raised_exception" in info else info.values()
    return next((entry["exception_message"] for entry in entries if entry["raised_exception"]), None)


def _shown(value: object) -> str:
    return "blank" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
