from datetime import date

import numpy as np
import polars as pl
import pytest

from steelyard import pipeline
from steelyard.core.bundle import Prediction
from steelyard.core.tables import ITEMS, SIMULATED_NOTICE
from steelyard.core.workspace import Workspace
from steelyard.serving import Client
from steelyard.serving.explanation.shapley import feature_groups, shapley_values
from tests.conftest import QUICK_SETTINGS
from tests.serving.building import GONE, members, publish

CORRECTIONS = """correction = [
{table="statements", where={company_id="plain", period_end=2024-03-31}, set={equity=8e8}, reason="typo"},
{table="companies", where={company_id="rival"}, set={name="Rival"}, reason="another company's"},
]"""


def trail_of(found, feature):
    return next(driver.trail for driver in found.drivers if driver.feature == feature)


def cells(found, feature, name):
    (reported,) = (one.reported for one in trail_of(found, feature).inputs if one.name == name)
    return [
        (cell.sign * cell.value, str(cell.date), cell.period_months, str(cell.filed)) for cell in reported
    ]


def assert_trails_add_up(found, statements):
    """Each item is the sum of its reported numbers, and each of those is a cell of the table."""
    rows = statements.filter(pl.col("company_id") == found.company_id).to_dicts()
    assert found.notes == [] and not any("Withheld" in driver.trail.note for driver in found.drivers)
    for one in (one for driver in found.drivers for one in driver.trail.inputs if one.value is not None):
        if one.name.removesuffix("_year_ago") in ITEMS:
            assert sum(cell.sign * cell.value for cell in one.reported) == pytest.approx(one.value)
        if one.name == "market_cap":
            assert [cell.column for cell in one.reported] == ["close", "shares_outstanding"]
        for cell in (cell for cell in one.reported if cell.table == "statements" and cell.filed):
            filed = [row for row in rows if (row["period_end"], row["filed"]) == (cell.date, cell.filed)]
            assert cell.value in [row[cell.column] for row in filed] and f"{cell.filed:%Y-%m}" <= found.month


def test_shapley_values_of_a_known_function():
    class Model:
        def run(self, features, state):
            a, b, c, _ = features.sum(axis=1, keepdims=True).transpose(2, 0, 1)
            return Prediction(3 * a + b * c + state, None, None)

    start, end = np.zeros((2, 4)), np.array([[1, 2, 0, 5], [1, 0, 3, 5]])
    shares = shapley_values(Model(), np.ones(1), start, end, [[0], [1], [2], [3]])
    assert shares.tolist() == [6, 3, 3, 0]
    assert shapley_values(Model(), np.ones(1), end, end, [[0, 1], [2, 3]]).tolist() == [0, 0]


def test_a_feature_moves_with_its_flag_and_a_category_as_one():
    names = ["size", "kind_a", "kind_of_x", "kind_other", "size_missing", "kind_missing", "kind_of_x_missing"]
    assert feature_groups(names) == {"size": [0, 4], "kind": [1, 3, 5], "kind_of_x": [2, 6]}


def test_the_score_its_change_and_its_drivers(served, cli):
    client, found = Client(served), pipeline.explain("pln", served)
    now, before = (client.scores("plain", month).iloc[0] for month in ("2024-07", "2024-06"))
    assert (found.score.rank, found.previous.rank) == (now["rank"], before["rank"])
    effects = [driver.effect for driver in found.drivers]
    assert effects == sorted(effects, key=abs, reverse=True) and len(effects) == 44
    assert found.typical_probability + sum(effects) + found.older_history == pytest.approx(now["probability"])
    row, everyone = client.features("plain").iloc[0], client.features()
    for driver in found.drivers:
        assert (driver.value, driver.missing) == (row[driver.feature], row[f"{driver.feature}_missing"])
        assert driver.typical == everyone[driver.feature].quantile(interpolation="lower")
        assert driver.missing or (driver.change_effect == 0) == (driver.value == driver.previous)

    code, output, _ = cli("explain", "PLN", "--workspace", served.root)
    change = f"probability {now['probability'] - before['probability']:+.4f}"
    for text in (SIMULATED_NOTICE, f"2024-07: rank {now['rank']} of", change, "Shapley", ", filed 20"):
        assert code == 0 and text in output


def test_trails_add_up(served):
    for company in members(served)[::6]:
        assert_trails_add_up(pipeline.explain(company, served), served.read_tables()["statements"])


def test_the_trail_of_known_filings(own):
    tables = own.read_tables()
    filings = pl.DataFrame(
        [
            ("2023-03-31", "2023-05-01", 3, 2.0e8, 5e7, 1e7),
            ("2023-12-31", "2024-02-20", 12, 9.0e8, 6e7, 1e7),
            ("2024-03-31", "2024-05-01", 3, 3.0e8, None, 1.1e7),
            ("2023-03-31", "2024-05-01", 3, 1.9e8, None, None),  # restated
            ("2024-06-30", "2024-08-01", 6, 7.0e8, 9e7, 2.4e7),  # not yet known in 2024-07
        ],
        ["period_end", "filed", "period_months", "revenue", "cash", "shares_outstanding"],
        orient="row",
    ).with_columns(
        pl.col("period_end", "filed").str.to_date(), company_id=pl.lit("plain"), total_assets=2e9, equity=1e9
    )
    statements = tables["statements"].filter(pl.col("company_id") != "plain")
    statements = pl.concat([statements, filings.cast(statements[filings.columns].schema)], how="diagonal")
    split = pl.when(pl.col("date").dt.strftime("%Y-%m") == "2024-06").then(2.0)
    close = pl.when(pl.col("date") < date(2024, 6, 1)).then(100.0).otherwise(55.0)
    prices = tables["prices"].update(
        tables["prices"]
        .filter(company_id="plain")
        .with_columns(close=close, split_ratio=split, total_return=pl.lit(None, pl.Float64)),
        on=["company_id", "date"],
        include_nulls=True,
    )
    own.write_tables(
        {
            "statements": statements.sort("company_id", "period_end", "period_months", "filed"),
            "prices": prices,
        }
    )
    own.corrections.write_text(CORRECTIONS)
    publish(own, "2024-07")
    pipeline.score(workspace=own)

    found = pipeline.explain("plain", own)
    assert sorted(cells(found, "revenue_norm", "revenue")) == [
        (-1.9e8, "2023-03-31", 3, "2024-05-01"),
        (3.0e8, "2024-03-31", 3, "2024-05-01"),
        (9.0e8, "2023-12-31", 12, "2024-02-20"),
    ]
    assert "carried forward from 2024-04" in trail_of(found, "cash_norm").note
    assert cells(found, "cash_norm", "cash") == [(6e7, "2023-12-31", None, "2024-02-20")]
    assert "so it is 0" in trail_of(found, "capex_norm").note
    equity, cap = trail_of(found, "book_to_market").inputs
    assert (equity.value, equity.reported[0].corrected, cap.value) == (8e8, True, 55 * 2 * 1.1e7)
    assert cells(found, "book_to_market", "market_cap")[1] == (1.1e7, "2024-03-31", None, "2024-05-01")
    assert "percentile of 0.1 " in trail_of(found, "momentum_3m").note
    assert cells(found, "momentum_3m", "close_3m_ago") == [(100, "2024-04-30", None, "None")]


def test_tables_that_have_moved_on_never_pass_for_the_release(own):
    before, statements = pipeline.explain("plain", own), own.read_tables()["statements"]
    own.write_tables({"statements": statements.with_columns(pl.col("net_income") * 2)})
    found = pipeline.explain("plain", own)
    assert found.score == before.score and "have changed since this release" in found.notes[0]
    assert (
        "Withheld" in trail_of(found, "earnings_yield").note and not trail_of(found, "earnings_yield").inputs
    )
    assert "Not confirmed" in trail_of(found, "earnings_yield_rank").note
    assert trail_of(found, "revenue_yoy") == trail_of(before, "revenue_yoy")

    own.write_tables({"statements": statements})
    own.settings_file.write_text("[data]\nstale_months = 1\n")
    assert pipeline.explain("plain", own.root) == before
    own.write_tables({"statements": statements.clear()})
    assert {len(driver.trail.inputs) for driver in pipeline.explain("plain", own).drivers} == {0}


def test_an_old_score_says_so_and_gets_no_drivers(between):
    found = pipeline.explain("plain", between)
    assert (found.score.month, found.month, found.drivers) == ("2024-06", "2024-07", [])
    assert "steelyard score" in found.notes[0]
    assert pipeline.explain(GONE, between).score is None


def test_why_there_is_no_score(served, cli):
    companies = Client(served).companies().set_index("reason")["company_id"]
    for asked, expected, text in [
        (GONE, 0, "as after a delisting. It was last a member in 2024-06."),
        (companies[["financial"]].iloc[0], 0, "In the financial sector"),
        ("nobody", 1, "No company has the id or ticker 'nobody'"),
        ("twin", 1, "'twin 1', 'twin 2'"),
    ]:
        code, output, error = cli("explain", asked, "--workspace", served.root)
        assert code == expected and text in output + error


def test_the_optional_views_have_trails(own):
    own.settings_file.write_text(QUICK_SETTINGS + "[features]\nextended = true\nextras = true\n")
    extras = {"company_id": "plain", "date": [date(2024, 1, 5), date(2024, 3, 5), date(2024, 9, 5)]}
    own.write_tables(
        {"extras": pl.DataFrame(extras | {"staff": [10.0, 12.0, 99.0], "grade": ["B", "A", "C"]})}
    )
    publish(own.root, "2024-07")
    pipeline.promote(pipeline.train(workspace=own.root).id, own.root)
    pipeline.score(workspace=own.root)
    found = pipeline.explain("plain", own.root)
    assert_trails_add_up(found, own.read_tables()["statements"])
    assert cells(found, "extra_staff", "extra_staff") == [(12, "2024-03-05", None, "None")]
    assert cells(found, "extra_grade", "extra_grade") == [("A", "2024-03-05", None, "None")]
    values = {driver.feature: driver.value for driver in found.drivers}
    assert (values["extra_grade"], values["sector"]) == ("extra_grade_is_a", f"sector_{found.sector}")
    assert trail_of(found, "sector").inputs[0].reported[0].table == "companies"
    assert trail_of(found, "volatility").inputs[0].value == pytest.approx(values["volatility"])
    assert pipeline.explain("rival", own.root).notes == []  # it has no extras


@pytest.mark.real_data
def test_trails_add_up_on_the_real_panel(real_data):
    workspace = Workspace()
    workspace.settings_file.write_text(QUICK_SETTINGS)
    pipeline.ingest(real_data / "us_panel")
    pipeline.materialize()
    pipeline.train()
    statements = workspace.read_tables()["statements"]
    for company in pipeline.score()["company_id"][::15]:
        assert_trails_add_up(pipeline.explain(company), statements)
    assert cells(pipeline.explain("AAPL"), "cash_norm", "cash") == [
        (40.76e9, "2023-12-30", None, "2024-02-02")
    ]
