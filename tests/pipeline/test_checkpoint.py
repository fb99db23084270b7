"""A month is added without the closed years, unless they change. Either way it equals a rebuild."""

import shutil
from datetime import date

import polars as pl
import pytest

from steelyard import pipeline
from steelyard.core.months import format_month, parse_month
from steelyard.core.settings import Settings
from steelyard.core.workspace import Workspace
from steelyard.feature_repo.releases import open_release
from steelyard.ingest.simulation import simulate_market
from steelyard.panel.build import build_panel
from steelyard.pipeline import publishing
from steelyard.pipeline.auditing import files_at
from tests.pipeline.test_damage import garble
from tests.pipeline.test_reuse import results

SETTINGS = "[features]\nextended = true\nextras = true\n"
CORRECTIONS = """
[[waiver]]
check = "index.units"
reason = "A fault in a closed year, which every report must go on listing"
"""
COMPANY = pl.col("company_id")


@pytest.fixture(scope="module")
def tables():
    tables = simulate_market(companies=80, months=108, seed=5).tables
    level = pl.col("level") * pl.when(pl.col("date") == date(2017, 3, 31)).then(5).otherwise(1)
    extras = (
        tables["prices"].gather_every(7).select("company_id", "date", mood="close", kind=COMPANY.str.tail(1))
    )
    return tables | {"index": tables["index"].with_columns(level), "extras": extras}


def delivery(tables, month):
    """The rows that came in one month, and the whole list of the companies priced so far."""
    before, now = (files_at(tables, parse_month(month) - back, Settings()) for back in (1, 0))
    new = {name: now[name].join(before[name], now[name].columns, "anti", nulls_equal=True) for name in now}
    return new | {"companies": listed(now)}


def listed(tables):
    return tables["companies"].join(tables["prices"], "company_id", "semi")


@pytest.fixture(scope="module")
def _in_may(tables, tmp_path_factory):
    root, known = tmp_path_factory.mktemp("may"), files_at(tables, parse_month("2024-05"), Settings())
    (root / "steelyard.toml").write_text(SETTINGS)
    (root / "corrections.toml").write_text(CORRECTIONS)
    pipeline.ingest(known | {"companies": listed(known)}, workspace=root)
    pipeline.materialize(workspace=root)
    return root


@pytest.fixture
def root(_in_may, tmp_path):
    """Published in 2024-05, when the years to 2022 were closed."""
    return shutil.copytree(_in_may, tmp_path / "workspace")


@pytest.fixture
def first_month_built(root, tmp_path, monkeypatch):
    """Publish, and check the release and the report against a rebuild's. None means all of history."""

    def publish(as_of=None):
        starts = []

        def spy(tables, settings, last_month, memory):
            starts.append(memory.start)
            return build_panel(tables, settings, last_month, memory)

        monkeypatch.setattr(publishing, "build_panel", spy)
        pipeline.materialize(as_of, root)
        shutil.rmtree(fresh := tmp_path / "fresh", ignore_errors=True)
        shutil.copytree(root, fresh, ignore=shutil.ignore_patterns("releases", "checkpoint", "online.db*"))
        pipeline.materialize(as_of, fresh)
        assert open_release(Workspace(root)).record == open_release(Workspace(fresh)).record
        assert results(root) | {"changes": None} == results(fresh) | {"changes": None}
        assert starts[1] == 0
        return format_month(starts[0]) if starts[0] else None

    return publish


def test_months_are_added_through_the_closing_of_a_year(root, tables, first_month_built):
    before = Workspace(root).state.tables
    for month, start in (("2024-06", "2021-01"), ("2024-07", "2021-01"), ("2024-08", "2022-01")):
        rows = len(pipeline.export_features(workspace=root))
        pipeline.ingest(delivery(tables, month), workspace=root)
        assert first_month_built() == start
        assert results(root)["changes"]["sentence"].endswith(f"in {rows:,} company-months compared.")
    assert [check["name"] for check in results(root)["checks"] if check["waived_faults"]] == ["index.units"]
    assert len(list((root / "checkpoint").iterdir())) == 1
    rewritten = {part for part, _ in Workspace(root).state.tables.items() - before.items()}
    assert rewritten - {"companies"} == {"prices-2024", "statements-2024", "index", "extras"}


def member(root):
    return pipeline.export_features(workspace=root).company_id.value_counts().sort_index().idxmax()


def revising(name, day, year, change):
    def revise(root, tables):
        rows = tables[name].filter(pl.col(day).dt.year() == year if day else True)
        rows = rows.filter(company_id=member(root)) if "company_id" in rows else rows
        pipeline.ingest({name: rows.with_columns(change)}, workspace=root)

    return revise


def backdating(root, tables):
    dated = pl.lit(date(2019, 6, 3)).alias("valid_from")
    revising("companies", None, None, [dated, pl.lit("OTC").alias("exchange")])(root, tables)


def listing(root, tables):
    price = pl.DataFrame({"company_id": "SIMULATED-0", "date": date(2024, 5, 31), "close": 5.0})
    pipeline.ingest({"companies": price.select(COMPANY), "prices": price}, workspace=root)


def writing(name, text):
    return lambda root, tables: (root / name).write_text(text)


def damaging(pattern):
    return lambda root, tables: garble(next(root.glob(pattern)))


OWN = '[[expectation]]\nname = "a"\non = "panel"\ntype = "expect_column_to_exist"\ncolumn = "close"\n'
CHANGES = {
    "a new listing": (listing, "2021-01"),
    "an open statement": (revising("statements", "filed", 2023, pl.col("cash") * 0.9), "2021-01"),
    "an open price": (revising("prices", "date", 2023, pl.col("close") * 1.01), "2021-01"),
    "a closed statement": (revising("statements", "filed", 2018, pl.col("cash") * 0.9), None),
    "a closed price": (revising("prices", "date", 2022, pl.col("close") * 1.01), None),
    "a closed index level": (revising("index", "date", 2020, pl.col("level") * 1.5), None),
    "a closed extra": (revising("extras", "date", 2020, pl.col("mood") + 1), None),
    "a backdated fact": (backdating, None),
    "a setting": (writing("steelyard.toml", SETTINGS + "[data]\nstale_months = 9\n"), None),
    "a waiver": (writing("corrections.toml", CORRECTIONS + 'last_month = "2020-01"\n'), None),
    "own expectations": (writing("expectations.toml", OWN), None),
    "a damaged checkpoint": (damaging("checkpoint/*"), None),
    "a damaged release": (damaging("releases/*/features-2020.parquet"), None),
}


@pytest.mark.parametrize("case", CHANGES)
def test_only_a_change_to_the_closed_years_builds_them_again(root, tables, first_month_built, case):
    change, start = CHANGES[case]
    change(root, tables)
    pipeline.ingest(delivery(tables, "2024-06"), workspace=root)
    assert first_month_built() == start


def test_going_back_to_a_closed_year_builds_all(first_month_built):
    assert first_month_built("2022-12") is None
    assert first_month_built("2024-04") == "2020-01"


def test_a_row_that_a_correction_moves_into_a_closed_year_is_watched(root, tables, first_month_built):
    company = member(root)
    row = tables["statements"].filter(pl.col("period_end").dt.year() == 2019, company_id=company)[0]
    late = row.with_columns(pl.col("cash") * 0.5, filed=date(2024, 2, 1))
    pipeline.ingest({"statements": late}, workspace=root)
    (root / "corrections.toml").write_text(
        f'{CORRECTIONS}[[correction]]\ntable = "statements"\nreason = "A wrong year"\n'
        "set = {filed = 2020-01-02}\n"
        f'where = {{company_id = "{company}", period_end = {row["period_end"][0]}, filed = 2024-02-01}}\n'
    )
    pipeline.materialize(workspace=root)
    pipeline.ingest(delivery(tables, "2024-06"), workspace=root)
    assert first_month_built() == "2021-01"
    pipeline.ingest({"statements": late.with_columns(pl.col("cash") * 0.5)}, workspace=root)
    assert first_month_built() is None
