"""The gate as a whole: waivers, users' own expectations and the report."""

import json
import re
from dataclasses import replace
from datetime import date
from html.parser import HTMLParser
from pathlib import Path

import polars as pl
import pytest

from steelyard.core.errors import SteelyardError
from steelyard.core.months import parse_month
from steelyard.core.tables import LAYOUTS, SIMULATED_NOTICE
from steelyard.core.workspace import Workspace
from steelyard.panel.corrections import read_corrections
from steelyard.validation.gate import run_gate

from .building import candidate_of, market, renamed
from .faults import BROAD_FAULTS, drop

MARKUP = "=<img src=x onerror=alert(1)>$x"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.addresses += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def results_of(verdict):
    return json.loads((verdict.report.parent / "results.json").read_text("utf-8"))


def statuses(verdict):
    return {
        check["name"]: check["status"]
        for check in results_of(verdict)["checks"]
        if check["status"] != "passed"
    }


@pytest.fixture(scope="module")
def passed(tmp_path_factory):
    """A clean market as of June 2024, with later rows stored."""
    workspace = Workspace(tmp_path_factory.mktemp("passed"))
    candidate = candidate_of(market(), workspace, parse_month("2024-06"))
    return candidate, run_gate(candidate, workspace)


@pytest.fixture(scope="module")
def marked_up(tmp_path_factory):
    """Survivors only, with markup in every text that users give, and a failing expectation of their own."""
    workspace = Workspace(tmp_path_factory.mktemp("marked_up"))
    ended = market()["prices"].drop_nulls("delisting_return")["company_id"].implode()
    tables = renamed(drop("prices", pl.col("company_id").is_in(ended))(market()), MARKUP)
    tables["companies"] = tables["companies"].with_columns(name=pl.lit(MARKUP), ticker=pl.lit(MARKUP))
    tables["statements"] = tables["statements"].with_columns(
        tables["statements"]["revenue"].scatter(50, -1.0)
    )
    tables["extras"] = tables["prices"].select("company_id", "date", pl.lit(MARKUP).alias(MARKUP)).head(9)
    workspace.corrections.write_text(f'[[waiver]]\ncheck = "index.stale"\nreason = "{MARKUP}"')
    (workspace.root / "expectations.toml").write_text(f"""
        [[expectation]]
        name = "known_labels"
        on = "extras"
        type = "expect_column_values_to_be_in_set"
        column = "{MARKUP}"
        value_set = ["<b>"]
        description = "{MARKUP}"

        [[expectation]]
        name = "small_caps"
        on = "panel"
        type = "expect_column_max_to_be_between"
        column = "market_cap"
        max_value = 1e6
        blocking = false

        [[expectation]]
        name = "recent"
        on = "prices"
        type = "expect_column_values_to_be_between"
        column = "date"
        min_value = 2018-01-01
    """)
    return run_gate(candidate_of(tables, workspace), workspace)


def test_there_is_a_suite_for_each_table_and_view(passed):
    candidate, verdict = passed
    assert (verdict.passed, verdict.failures) == (True, [])
    suites = {check["suite"] for check in results_of(verdict)["checks"]}
    assert suites >= {*LAYOUTS, *(view.name for view in candidate.views)}


def test_the_funnel_accounts_for_every_row(passed):
    candidate, verdict = passed
    first, *steps = results_of(verdict)["funnel"]
    remaining = candidate.tables["prices"].height
    assert first["rows"] == remaining
    assert steps[0]["rows"] == (candidate.tables["prices"]["date"] > date(2024, 6, 30)).sum()
    for step in steps:
        if step["total"]:
            assert step["rows"] == remaining
        else:
            remaining -= step["rows"]
    assert remaining == candidate.features.height
    assert steps[-1]["this_month"] == candidate.features.filter(month=parse_month("2024-06")).height


def test_coverage_and_movers_match_the_panel(passed):
    candidate, verdict = passed
    results, members = results_of(verdict), candidate.panel.rows.filter("in_universe")
    in_2023 = members.filter(pl.col("month") // 12 == 2023)["inventory"]
    (year,) = (year for year in results["coverage"] if year["year"] == 2023)
    assert year["inventory"] == pytest.approx(in_2023.count() / len(in_2023))
    may, june = (
        set(members.filter(month=parse_month(month))["company_id"]) for month in ("2024-05", "2024-06")
    )
    assert may != june
    assert {row["company_id"] for row in results["joined"]} == june - may
    assert {row["company_id"] for row in results["left"]} == may - june


def test_every_page_of_simulated_data_says_so(passed, marked_up):
    _, verdict = passed
    assert all(SIMULATED_NOTICE in Page(path).text for path in verdict.report.parent.rglob("*.html"))
    assert results_of(verdict)["notice"] == SIMULATED_NOTICE
    assert SIMULATED_NOTICE not in Page(marked_up.report).text


def test_data_without_delistings_says_so(passed, marked_up):
    assert "has no delistings" in Page(marked_up.report).text
    assert "has no delistings" not in Page(passed[1].report).text


def test_pages_request_nothing_and_keep_users_text_as_text(marked_up):
    folder = marked_up.report.parent
    pages = {path: Page(path) for path in folder.rglob("*.html")}
    for path, page in pages.items():
        assert not page.tags & {"script", "img", "iframe", "object"}
        assert not re.search(r"https?:|url\(|@import", path.read_text("utf-8"))
        local = [address for address in page.addresses if not address.startswith(("#", "data:"))]
        assert all((path.parent / address).is_file() for address in local)
    assert MARKUP in pages[marked_up.report].text
    assert MARKUP in pages[folder / "data_docs" / "suite-own_extras.html"].text
    assert f",'{MARKUP}," in (folder / "set_aside.csv").read_text("utf-8")


def test_users_expectations_block_or_warn(marked_up):
    assert statuses(marked_up) == {"own.known_labels": "failed", "own.small_caps": "warning"}
    (failure,) = marked_up.failures
    assert not marked_up.passed
    assert failure.startswith("own.known_labels: ")
    assert "9 rows, the first with company_id" in failure


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"on": "'filings'"}, "`on` must be one of companies"),
        ({"type": "'expect_miracles'"}, "no type 'expect_miracles'"),
        ({"column": "'price'"}, "prices has no column 'price'"),
        ({"maximum": "3"}, "maximum"),
        ({"min_value": "'cheap'"}, "min_value|could not be run"),
        ({"column": "'company_id'"}, "could not be run"),
    ],
)
def test_a_mistake_in_an_expectation_is_named(keys, message, workspace, capfd):
    sound = {
        "name": "'mine'",
        "on": "'prices'",
        "type": "'expect_column_values_to_be_between'",
        "column": "'close'",
        "min_value": "0",
    }
    lines = (f"{key} = {value}\n" for key, value in (sound | keys).items())
    (workspace.root / "expectations.toml").write_text("[[expectation]]\n" + "".join(lines))
    with pytest.raises(SteelyardError, match=f"mine.*({message})"):
        run_gate(candidate_of(market(5, 40), workspace), workspace)
    assert capfd.readouterr() == ("", "")


def test_a_waiver_lets_through_only_what_it_names(workspace, capfd):
    tables = BROAD_FAULTS["the index stops"][1](market())
    waiver = '[[waiver]]\ncheck = "index.stale"\nreason = "The feed is down"\nlast_month = "2024-11"'
    workspace.corrections.write_text(waiver)
    verdict = run_gate(candidate_of(tables, workspace), workspace)
    assert verdict.failures == [
        "index.stale: the index should have a new level at least every 3 months, but that fails for "
        "a level 18 months old in 2024-12; ingest the index for those months, "
        "or waive the check in corrections.toml."
    ]
    assert "Failed: this data cannot be published" in Page(verdict.report).text

    (outdated := verdict.report.parent / "data_docs" / "suite-own_prices.html").touch()
    verdict = run_gate(candidate_of(tables, workspace, parse_month("2024-11")), workspace)
    assert verdict.passed
    assert statuses(verdict) == {"index.stale": "waived"}
    assert "The feed is down" in Page(verdict.report).text
    assert not outdated.exists()
    assert capfd.readouterr() == ("", "")


def test_a_waiver_of_an_unknown_check_is_refused(workspace):
    workspace.corrections.write_text('[[waiver]]\ncheck = "index.stael"\nreason = "Why not"')
    with pytest.raises(SteelyardError, match=r"waiver 1: there is no check 'index.stael'.* are index\.stale"):
        run_gate(candidate_of(market(5, 40), workspace), workspace)


def test_a_repeated_key_shows_in_the_data_docs(workspace):
    verdict = run_gate(
        candidate_of(BROAD_FAULTS["two closes for one day"][1](market(5, 40)), workspace), workspace
    )
    assert statuses(verdict) == {"prices.unique_keys": "failed"}
    assert "Not met" in Page(verdict.report.parent / "data_docs" / "suite-prices.html").text


def test_an_empty_universe_still_gets_a_report(workspace):
    tables = BROAD_FAULTS["no company is in the US"][1](market(5, 40))
    previous = candidate_of(market(5, 40), workspace).features.cast({"company_id": pl.String})
    verdict = run_gate(candidate_of(tables, workspace, previous=previous), workspace)
    assert statuses(verdict) == {"universe.empty": "failed"}
    assert "No company was ever in the universe" in Page(verdict.report).text
    assert f"{previous.height} removed" in verdict.changes


def test_optional_views_get_suites(workspace):
    workspace.settings_file.write_text("[features]\nextended = true\nextras = true")
    workspace = Workspace(workspace.root)
    extras = market()["prices"].select("company_id", "date", rating="close", style=pl.lit("value"))
    candidate = candidate_of(market() | {"extras": extras}, workspace)
    name = candidate.views[-1].features[0].name
    broken = candidate.features.with_columns(candidate.features[name].scatter(5, None))
    verdict = run_gate(replace(candidate, features=broken), workspace)
    checks = [check["name"] for check in results_of(verdict)["checks"]]
    assert len(checks) == len(set(checks))
    assert [check.split(".")[1] for check in statuses(verdict)] == ["filled"]


def test_the_manual_lists_every_check_and_its_examples_are_read(passed, workspace):
    manual = (Path(__file__).parents[2] / "docs" / "validation.md").read_text("utf-8")
    for check in results_of(passed[1])["checks"]:
        by_month = check["suite"].endswith("_by_month")
        assert (f"`{check['name']}`" if by_month else f">.{check['name'].split('.')[1]}`") in manual

    correction, waiver, expectation = re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)
    (workspace.root / "expectations.toml").write_text(expectation)
    last = results_of(run_gate(candidate_of(market(5, 40), workspace), workspace))["checks"][-1]
    assert (last["name"], last["status"]) == ("own.no_giants", "passed")
    workspace.corrections.write_text(correction + waiver)
    corrections = read_corrections(workspace.corrections)
    assert len(corrections.values) == len(corrections.waivers) == 1
