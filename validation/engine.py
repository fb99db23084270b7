"""Running suites in Great Expectations, in memory and with its telemetry off. `worker` calls this."""

from collections.abc import Sequence
from dataclasses import replace
from textwrap import shorten
from typing import Any

import great_expectations as gx
import polars as pl
from great_expectations.core import ExpectationValidationResult
from great_expectations.core.batch_definition import BatchDefinition
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)
from great_expectations.datasource.fluent.interfaces import Batch
from great_expectations.exceptions import GreatExpectationsError
from great_expectations.expectations import Expectation
from great_expectations.expectations.registry import get_expectation_impl
from great_expectations.render.renderer import ValidationResultsPageRenderer

from ..core.errors import SteelyardError
from .checks import Check, Fault, Outcome, Suite, SuiteRun


def run_suites(suites: Sequence[Suite]) -> list[SuiteRun]:
    config = DataContextConfig(
        store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
        analytics_enabled=False,
        progress_bars=ProgressBarsConfig(globally=False),
    )
    source = gx.get_context(project_config=config, mode="ephemeral").data_sources.add_pandas("steelyard")
    batches = source.add_dataframe_asset("suites").add_batch_definition_whole_dataframe("rows")
    return [_run(suite, batches) for suite in suites]


def check_expectation(kind: str, arguments: dict[str, Any]) -> None:
    try:
        implementation = get_expectation_impl(kind)
    except GreatExpectationsError as error:
        raise SteelyardError(
            f"Great Expectations has no type {kind!r}. One example is expect_column_values_to_be_between."
        ) from error
    try:
        implementation(**arguments)
    except (ValueError, TypeError, GreatExpectationsError) as error:
        raise SteelyardError(" ".join(str(error).split())) from error


def _run(suite: Suite, batches: BatchDefinition) -> SuiteRun:
    expectations = [
        get_expectation_impl(kind)(**arguments).copy(update={"meta": {"check": check.name}})
        for check in suite.checks
        for kind, arguments in check.expectations
    ]
    rows = suite.rows.with_columns(pl.col(pl.Enum).cast(pl.String)).to_pandas()
    batch = batches.get_batch({"dataframe": rows})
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

    return SuiteRun(
        replace(suite, rows=pl.DataFrame()),
        [Outcome(check, suite.name, faults(check)) for check in suite.checks],
        result.statistics["successful_expectations"],
        result.statistics["evaluated_expectations"],
        ValidationResultsPageRenderer().render(result).to_json_dict()["sections"],
    )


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
