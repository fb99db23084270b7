"""A walk's scores as tables of figures. Every model is judged on the same rows."""

from collections.abc import Callable

import polars as pl

from ...core.bundle import Manifest
from ...core.months import month_text
from ..metrics import log_loss, monthly_ic
from .names import MAIN, MODELS, PROBABILITIES
from .portfolio import Trading, in_top, monthly_returns, performance
from .uncertainty import estimates
from .walk import Walk

Tables = dict[str, pl.DataFrame]

_SCORE, _LABEL, _RETURN = pl.col("score"), pl.col("label"), pl.col("forward_return")
_HIT_RATE = ((_SCORE > 0.5) == (_LABEL == 1)).mean()


def tables_of(walk: Walk, horizon: int, trading: Trading) -> Tables:
    rows = walk.scores.drop_nulls("label")
    ics = _each_model(rows, lambda one: monthly_ic(one, "score"))
    portfolios = monthly_returns(walk.scores, trading)
    tables = {
        "summary": summary(rows, horizon),
        "gaps": gaps(ics, horizon),
        "monthly_ic": ics,
        "calibration": _each_model(rows, _calibration, PROBABILITIES),
        "deciles": _each_model(rows, _deciles),
        "volatility": _volatility(rows, horizon),
        "portfolios": performance(portfolios),
        "portfolio_months": portfolios,
        "splits": _splits(rows, horizon),
        "stability": _each_model(walk.scores, lambda one: agreement(one, _month_before(one), trading.top)),
        "seeds": seed_agreement(walk, trading.top),
        "importance": estimates(walk.importance, ["kind", "name"], "rank_ic_lost", horizon).sort(
            "rank_ic_lost", descending=True, maintain_order=True
        ),
        "years": pl.DataFrame(map(_year, walk.manifests)),
        "trials": _trials(walk.manifests),
    }
    as_text = month_text(pl.col("month")).alias("month")
    return {
        name: table.with_columns(as_text) if "month" in table else table for name, table in tables.items()
    }


def summary(rows: pl.DataFrame, horizon: int) -> pl.DataFrame:
    """`decile_spread` is the top tenth's mean forward return less the bottom tenth's."""

    def figures(one: pl.DataFrame) -> pl.DataFrame:
        ones, zeros = _LABEL.cast(pl.Float64).sum(), (1 - _LABEL).cast(pl.Float64).sum()
        auc = (_SCORE.rank().filter(_LABEL == 1).sum() - ones * (ones + 1) / 2) / (ones * zeros)
        miss = (pl.col("predicted") - pl.col("observed")).abs().dot("rows") / pl.col("rows").sum()
        return one.select(
            hit_rate=_HIT_RATE,
            auc=auc.fill_nan(None),
            log_loss=log_loss(_SCORE),
            calibration_error=_calibration(one).select(miss).item(),
        )

    def spreads(one: pl.DataFrame) -> pl.DataFrame:
        top, bottom = (_RETURN.filter(pl.col("decile") == decile).mean() for decile in (10, 1))
        return one.with_columns(decile=_tier(_SCORE, 10)).group_by("month").agg(decile_spread=top - bottom)

    ic = estimates(_each_model(rows, lambda one: monthly_ic(one, "score")), ["model"], "rank_ic", horizon)
    spread = estimates(_each_model(rows, spreads), ["model"], "decile_spread", horizon)
    table = _each_model(rows, figures).with_columns(
        pl.when(pl.col("model").is_in(PROBABILITIES)).then(pl.col("log_loss", "calibration_error"))
    )
    return _joined(table, ic, spread)


def gaps(ics: pl.DataFrame, horizon: int) -> pl.DataFrame:
    """The LSTM's rank IC less each baseline's, month by month."""
    main = ics.filter(model=MAIN).select("month", main="rank_ic")
    paired = ics.filter(pl.col("model") != MAIN).join(main, on="month", maintain_order="left")
    return estimates(paired.with_columns(gap=pl.col("main") - pl.col("rank_ic")), ["model"], "gap", horizon)


def seed_agreement(walk: Walk, top: int) -> pl.DataFrame:
    return agreement(walk.scores.with_columns(score=MAIN), walk.reseeded.with_columns(score=MAIN), top)


def _each_model(
    rows: pl.DataFrame, figures: Callable[[pl.DataFrame], pl.DataFrame], models: tuple[str, ...] = MODELS
) -> pl.DataFrame:
    """`figures` of the rows with each model's `score` in turn."""
    return pl.concat(
        figures(rows.with_columns(score=model))
        .with_columns(model=pl.lit(model))
        .select("model", pl.exclude("model"))
        for model in models
    )


def _joined(first: pl.DataFrame, *others: pl.DataFrame) -> pl.DataFrame:
    for other in others:
        keys = [name for name in other.columns if name in first]
        first = first.join(other, on=keys, how="left", maintain_order="left")
    return first


def _tier(value: pl.Expr, tiers: int) -> pl.Expr:
    """From 1 for the month's lowest values to `tiers` for its highest. Ties stay together."""
    return (((value.rank() - 0.5) / value.count() * tiers).floor() + 1).over("month").cast(pl.Int32)


def _calibration(rows: pl.DataFrame) -> pl.DataFrame:
    """Ten groups of equal size, by probability."""
    group = ((_SCORE.rank() - 0.5) / pl.len() * 10).floor().cast(pl.Int32) + 1
    figures = {"predicted": _SCORE.cast(pl.Float64).mean(), "observed": _LABEL.mean(), "rows": pl.len()}
    return rows.group_by(group=group).agg(**figures).sort("group")


def _deciles(rows: pl.DataFrame) -> pl.DataFrame:
    """Every month weighs the same."""
    rows = rows.with_columns(decile=_tier(_SCORE, 10), over=_RETURN - _RETURN.mean().over("month"))
    monthly = rows.group_by("decile", "month").agg(
        mean_return=_RETURN.mean(), over_universe=pl.col("over").mean(), above_median=_LABEL.mean()
    )
    return monthly.sort("decile", "month").drop("month").group_by("decile", maintain_order=True).mean()


def _volatility(rows: pl.DataFrame, horizon: int) -> pl.DataFrame:
    """How far each score is a bet on calm stocks, and its rank IC among stocks of like volatility."""

    def within(one: pl.DataFrame) -> pl.DataFrame:
        return (
            monthly_ic(one, "score", "fifth")
            .group_by("month", maintain_order=True)
            .agg(rank_ic_within_volatility=pl.col("rank_ic").mean())
        )

    def tilt(one: pl.DataFrame) -> pl.DataFrame:
        monthly = monthly_ic(one.with_columns(forward_return="low_volatility"), "score")
        return monthly.select(correlation_with_low_volatility=pl.col("rank_ic").mean())

    rows = rows.with_columns(fifth=_tier(pl.col("low_volatility"), 5))
    ic = estimates(_each_model(rows, within), ["model"], "rank_ic_within_volatility", horizon)
    return _joined(_each_model(rows, tilt), ic)


def _splits(rows: pl.DataFrame, horizon: int) -> pl.DataFrame:
    """Rank IC is measured among each group's own companies."""
    sizes = pl.Enum(["small", "medium", "large"])
    groups = {
        "year": pl.col("month") // 12,
        "size": (_tier(pl.col("market_cap"), 3) - 1).replace_strict(
            range(3), sizes.categories, return_dtype=sizes
        ),
        "sector": pl.col("sector").cast(pl.String).fill_null("unknown"),
    }
    parts = []
    for split, group in groups.items():
        grouped = rows.with_columns(group=group)
        counts = _each_model(
            grouped, lambda one: one.group_by("group").agg(rows=pl.len(), hit_rate=_HIT_RATE)
        )
        ics = _each_model(grouped, lambda one: monthly_ic(one, "score", "group"))
        table = _joined(counts, estimates(ics, ["model", "group"], "rank_ic", horizon))
        table = table.sort("group", maintain_order=True).cast({"group": pl.String})
        parts.append(table.select(pl.lit(split).alias("split"), "group", pl.exclude("group")))
    return pl.concat(parts)


def _month_before(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.with_columns(pl.col("month") + 1)


def agreement(rows: pl.DataFrame, other: pl.DataFrame, top: int) -> pl.DataFrame:
    """Two scores' mean monthly rank correlation, and the share of the first's top that is in the other's."""
    rows, other = (
        one.select("company_id", "month", "score", top=in_top("score", top)) for one in (rows, other)
    )
    both = rows.join(other, on=["company_id", "month"], how="left", maintain_order="left")
    monthly = both.group_by("month", maintain_order=True).agg(
        rank_correlation=pl.corr("score", "score_right", method="spearman").fill_nan(None),
        top_kept=pl.when(pl.col("score_right").count() > 0).then(
            pl.col("top_right").fill_null(False).filter("top").mean()
        ),
    )
    return monthly.select(pl.exclude("month").mean())


def _year(manifest: Manifest) -> dict[str, object]:
    return {
        "year": int(manifest.trained_as_of[:4]),
        "model_id": manifest.id,
        **manifest.split,
        "validation_rank_ic": manifest.metrics["rank_ic"],
        "networks": len(manifest.hyperparameters),
        "mean_epochs": sum(one["epochs"] for one in manifest.hyperparameters) / len(manifest.hyperparameters),
        "own_sectors": len(manifest.sectors),
    }


def _trials(manifests: list[Manifest]) -> pl.DataFrame:
    rows = [
        {"year": int(manifest.trained_as_of[:4]), "trial": number, "validation_rank_ic": trial["rank_ic"]}
        | {"epochs": len(trial["rank_ics"]), "pruned": trial["pruned"], **trial["parameters"]}
        for manifest in manifests
        for number, trial in enumerate(manifest.trials, 1)
    ]
    return pl.DataFrame(rows) if rows else pl.DataFrame(schema={"year": pl.Int64, "trial": pl.Int64})
