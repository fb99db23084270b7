"""The backtest's figures against independent calculations."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import spearmanr
from sklearn.metrics import log_loss, roc_auc_score

from steelyard.training.backtest.names import MODELS
from steelyard.training.backtest.portfolio import Trading, monthly_returns, performance
from steelyard.training.backtest.statistics import agreement, tables_of
from steelyard.training.backtest.uncertainty import estimate
from steelyard.training.backtest.verdict import verdict_of
from steelyard.training.backtest.walk import Walk

TRADING = Trading(top=20, cost_bps=0)


def judged(model, months=96, **skill):
    """Stocks whose volatility has no bearing on their expected return. Each model sees that with `skill`."""
    random = np.random.default_rng(0)
    volatility = np.tile(np.linspace(0.15, 0.9, 200), months)
    edge, noise = random.standard_normal((2, len(volatility)))
    forward = np.exp(0.1 * edge + volatility * noise - volatility**2 / 2) - 1
    scores = {name: skill.get(name, 0) * edge + random.standard_normal(len(edge)) for name in MODELS}
    rows = pl.DataFrame(
        {name: 1 / (1 + np.exp(-0.1 * score)) for name, score in scores.items()}
    ).with_columns(
        company_id=np.tile(np.arange(200), months).astype(str),
        month=np.repeat(24_000 + np.arange(months), 200),
        forward_return=forward,
        next_return=forward / 12,
        low_volatility=(0.9 - volatility) / 0.75,
        market_cap=volatility,
        sector=pl.lit(None, pl.String),
    )
    above = pl.col("forward_return") > pl.col("forward_return").median().over("month")
    rows = rows.with_columns(label=above.cast(pl.Int8))
    importance = pl.DataFrame({"kind": "view", "name": "x", "month": 24_000, "rank_ic_lost": 0.0})
    tables = tables_of(Walk(rows, importance, [model[0]], rows), 12, TRADING)
    return rows, tables


def test_the_summary_agrees_with_scipy_and_scikit_learn(model):
    rows, tables = judged(model, months=30, lstm=1)
    found, (label, score) = tables["summary"].row(0, named=True), rows.select("label", "lstm").to_numpy().T
    months = [month.sort("lstm") for month in rows.partition_by("month")]
    tenths = np.argsort(score).reshape(10, -1)
    expected = {
        "rank_ic": np.mean([spearmanr(month["lstm"], month["forward_return"])[0] for month in months]),
        "hit_rate": np.mean((score > 0.5) == label),
        "auc": roc_auc_score(label, score),
        "log_loss": log_loss(label, score),
        "calibration_error": np.abs((score - label)[tenths].mean(axis=1)).mean(),
        "decile_spread": np.mean(
            [(m[-20:]["forward_return"] - m[:20]["forward_return"]).mean() for m in months]
        ),
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    by_split = tables["splits"].filter(model="lstm").group_by("split").agg(pl.col("rows").sum())
    assert by_split["rows"].to_list() == [rows.height] * 3


def test_low_volatility_is_seen_to_beat_the_median_and_earn_nothing(model):
    _, tables = judged(model)
    calm = (
        tables["summary"]
        .join(tables["volatility"], on="model")
        .filter(model="low_volatility")
        .row(0, named=True)
    )
    assert calm["hit_rate"] > 0.54
    assert calm["rank_ic_low"] > 0.1
    assert calm["decile_spread_low"] < 0 < calm["decile_spread_high"]
    assert calm["rank_ic_within_volatility"] < calm["rank_ic"] / 3


@pytest.mark.parametrize(
    ("months", "skill", "tone", "words"),
    [
        (96, {"lstm": 9}, "warn", "better than chance. It has not been shown to beat"),
        (96, {"lstm": 0}, "bad", "cannot be told from chance. It lost to low volatility by more than noise"),
        (96, {"lstm": -1}, "bad", "worse than chance"),
        (18, {"lstm": 9}, "warn", "too short"),
    ],
)
def test_the_verdict_says_who_won_and_how_surely(model, months, skill, tone, words):
    verdict = verdict_of(judged(model, months, **skill)[1], TRADING)
    assert words in verdict.headline
    assert verdict.tone == tone


@pytest.mark.parametrize(("months", "overlap"), [(36, 12), (98, 12), (400, 12), (60, 1)])
def test_intervals_hold_the_truth_95_times_in_100_despite_the_overlap(months, overlap):
    shocks = np.random.default_rng(0).standard_normal((600, months + overlap - 1))
    series = np.lib.stride_tricks.sliding_window_view(shocks, overlap, axis=1).sum(axis=2)
    found = [estimate(pl.Series(one), overlap) for one in series]
    assert 0.92 < np.mean([one.low < 0 < one.high for one in found]) < 0.98
    assert np.mean([one.error**2 for one in found]) == pytest.approx(series.mean(axis=1).var(), rel=0.15)


def test_a_short_series_has_a_mean_and_no_error():
    assert estimate(pl.Series([0.1, 0.3] * 11), 12) == pytest.approx((0.2, None, None, None))


def test_a_portfolio_pays_for_its_trades_and_its_drift_and_takes_its_losses():
    rows = pl.DataFrame(
        [
            *[(1, "A", 0.9, 0.5), (1, "B", 0.8, -0.5), (1, "C", 0.1, 0.3)],
            *[(2, "A", 0.9, -1.0), (2, "B", 0.1, 0.0), (2, "C", 0.8, 0.2)],  # A is wiped out and leaves
            *[(3, "B", 0.1, None), (3, "C", 0.8, 0.1)],
        ],
        ["month", "company_id", "score", "next_return"],
        orient="row",
    ).with_columns(pl.col("score").alias(name) for name in MODELS)
    monthly = monthly_returns(rows, Trading(top=2, cost_bps=100))
    top = monthly.filter(model="lstm")
    assert top["gross_return"].to_list() == pytest.approx([0, -0.4, 0.05])
    assert top["traded"].to_list() == pytest.approx([1, 0.25 + 0.25 + 0.5, 0.5 + 0.5])
    assert monthly.filter(model="universe")["gross_return"].to_list() == pytest.approx([0.1, -0.8 / 3, 0.05])

    net = np.array([1, 0.6, 1.05]) * 0.99 - 1
    found = performance(monthly).row(0, named=True)
    assert found["yearly_return"] == pytest.approx(np.prod(1 + net) ** 4 - 1)
    assert found["worst_drawdown"] == pytest.approx(0.6 * 0.99**2 - 1)
    assert found["sharpe_ratio"] == pytest.approx(net.mean() / net.std(ddof=1) * 12**0.5)
    assert found["yearly_turnover"] == pytest.approx(6)


def test_agreement_is_the_rank_correlation_and_the_share_of_the_top_kept():
    def scores(*values):
        return pl.DataFrame({"company_id": list("ABCD"), "month": 1, "score": values})

    assert agreement(scores(4, 3, 2, 1), scores(4, 2, 3, 1), top=2).row(0) == pytest.approx((0.8, 0.5))
