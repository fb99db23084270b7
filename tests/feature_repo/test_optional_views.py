import statistics
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest

from steelyard import pipeline
from steelyard.core.errors import SteelyardError
from steelyard.core.months import format_month, parse_month
from steelyard.core.settings import Settings
from steelyard.core.workspace import Workspace
from steelyard.feature_repo.online import open_store
from steelyard.feature_repo.views import build_features
from steelyard.panel.build import build_panel

MONTH_ENDS = pd.date_range("2019-01-01", "2021-12-31", freq="BME").date


def features_of(prices=None, extras=None, companies=None):
    """Features by (company, month) for two companies with 100M shares each."""
    years = [date(year, 12, 31) for year in (2018, 2019, 2020)]
    statement = {"period_months": 12, "shares_outstanding": 1e8, "total_assets": 2e9, "operating_income": 3e8}
    statement |= {"long_term_debt": 7e8, "cash": 2e8}
    flat = [{"company_id": company, "date": day, "close": 10.0} for company in "AB" for day in MONTH_ENDS]
    tables = {
        "companies": companies or [{"company_id": company, "listed": "2000-01-01"} for company in "AB"],
        "statements": [{"company_id": c, "period_end": end} | statement for c in "AB" for end in years],
        "prices": prices or flat,
    } | ({"extras": extras} if extras else {})
    pipeline.ingest({name: pl.DataFrame(rows, infer_schema_length=None) for name, rows in tables.items()})
    tables, settings = (
        Workspace().read_tables(),
        Settings.model_validate({"features": {"extended": not extras, "extras": bool(extras)}}),
    )
    _, features = build_features(tables, build_panel(tables, settings, parse_month("2021-12")), settings)
    return {(row["company_id"], format_month(row["month"])): row for row in features.iter_rows(named=True)}


def test_volatility_is_from_daily_returns_where_there_are_any():
    random, days = np.random.default_rng(0), pd.bdate_range("2019-01-01", "2021-12-31").date
    daily = pd.Series(10 * np.cumprod(1 + random.normal(0, 0.01, len(days))), days)
    monthly = pd.Series(10 * np.cumprod(1 + random.normal(0, 0.05, len(MONTH_ENDS))), MONTH_ENDS)
    prices = [{"company_id": "A", "date": day, "close": close} for day, close in daily.items()]
    split = date(2021, 6, 30)
    prices += [
        {
            "company_id": "B",
            "date": day,
            "close": close / (2 if day >= split else 1),
            "split_ratio": 2 if day == split else None,
        }
        for day, close in monthly.items()
    ]
    found = features_of(prices)
    quarter = daily.pct_change()[daily.index >= date(2021, 10, 1)]
    assert found["A", "2021-12"]["volatility"] == pytest.approx(
        statistics.stdev(quarter) * 252**0.5, rel=1e-5
    )
    year = monthly.pct_change().iloc[-12:]
    assert found["B", "2021-12"]["volatility"] == pytest.approx(statistics.stdev(year) * 12**0.5, rel=1e-5)
    assert found["B", "2019-06"]["volatility_missing"] == 1


def test_dividend_yield_leaves_out_spin_offs_and_needs_total_returns():
    spin_off = date(2021, 4, 30)
    prices = [
        {
            "company_id": "A",
            "date": day,
            "close": 20.0 if day < spin_off else 10.0,
            "total_return": 0.01 * (day.month % 3 == 0),
        }
        for day in MONTH_ENDS
    ] + [{"company_id": "B", "date": day, "close": 30.0} for day in MONTH_ENDS]
    found = features_of(prices)
    assert found["A", "2021-12"]["dividend_yield"] == pytest.approx((0.2 + 3 * 0.1) / 10)
    assert [found[company, "2021-12"]["dividend_yield_missing"] for company in "AB"] == [0, 1]
    assert found["A", "2021-12"]["operating_income_to_ev"] == pytest.approx(3 / (10 + 7 - 2))
    assert [found[company, "2021-12"]["size"] for company in "AB"] == [0.25, 0.75]


def test_sector_is_as_known_each_month():
    companies = [
        {"company_id": "A", "listed": "2000-01-01", "sic": 2834},
        {"company_id": "A", "listed": "2000-01-01", "sector": "Energy", "valid_from": "2021-01-01"},
        {"company_id": "B", "listed": "2000-01-01"},
    ]
    found = features_of(companies=companies)

    def ones(*key):
        return [name for name, value in found[key].items() if name.startswith("sector") and value]

    assert ones("A", "2020-12") == ["sector_health_care"]
    assert ones("A", "2021-01") == ["sector_energy"]
    assert ones("B", "2021-01") == ["sector_missing"]


def test_extras_count_from_when_they_were_known_and_are_flagged_when_missing():
    extras = [
        {"company_id": "A", "date": "2019-04-10", "tone": 1.5, "rating": "A+"},
        {"company_id": "A", "date": "2019-06-28", "tone": 2.5, "rating": "A-"},  # June's last trading day
        {"company_id": "A", "date": "2019-09-02", "rating": "a+"},
        {"company_id": "B", "date": "2021-06-01", "rating": "new"},
    ]
    found = features_of(extras=extras)

    def tone(month):
        return found["A", month]["extra_tone"], found["A", month]["extra_tone_missing"]

    def rating(*key):
        (name,) = [name for name, value in found[key].items() if name.startswith("extra_rating") and value]
        return name

    months = "2019-03", "2019-04", "2019-06", "2019-07", "2019-09", "2020-09"
    assert [tone(month) for month in months] == [(0, 1), (1.5, 0), (1.5, 0), (2.5, 0), (2.5, 1), (0, 1)]
    assert rating("A", "2019-04") == rating("A", "2019-09") != rating("A", "2019-07")
    assert (rating("B", "2021-05"), rating("B", "2021-06")) == ("extra_rating_missing", "extra_rating_other")


def test_extras_whose_names_collide_are_refused():
    with pytest.raises(SteelyardError, match="extra_tone_missing"):
        features_of(extras=[{"company_id": "A", "date": "2019-04-10", "tone": 1, "tone_missing": 0}])


def test_both_views_are_audited_validated_served_and_scored(trained, market):
    random, rows = np.random.default_rng(0), market.tables["prices"].select("company_id", "date")
    extras = rows.with_columns(
        tone=pl.Series(random.normal(size=rows.height)),
        grade=pl.Series(random.choice(["x", "y"], rows.height)),
    ).with_columns(pl.when(pl.Series(random.random(rows.height) < 0.5)).then(pl.col("tone", "grade")))
    late = pl.when(pl.col("date") > date(2019, 6, 1), pl.col("grade") == "y").then(pl.lit("z"))
    pipeline.ingest({"extras": extras.with_columns(grade=pl.coalesce(late, "grade"))}, workspace=trained)
    with trained.settings_file.open("a") as settings:
        settings.write("[features]\nextended = true\nextras = true\n")
    assert list(pipeline.audit(["2018-12", "2023-03"], trained.root).result) == ["identical"] * 2

    pipeline.materialize(workspace=trained.root)
    with pytest.raises(SteelyardError, match="only the store has volatility"):
        pipeline.score(workspace=trained.root)
    model = pipeline.train(workspace=trained.root)
    assert {"size", "extra_tone", "extra_grade_is_z"} <= set(model.features)
    pipeline.promote(model.id, trained.root)
    ids, online = open_store(trained).read(lambda snapshot: snapshot.features())
    offline = pipeline.export_features(workspace=trained.root).query("month == '2024-12'")
    assert np.array_equal(online, offline[model.features].to_numpy())
    assert sorted(pipeline.score(workspace=trained.root).company_id) == ids
