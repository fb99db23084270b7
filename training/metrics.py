"""How good probabilities were."""

import polars as pl


def log_loss(probability: pl.Expr) -> pl.Expr:
    given_to_the_truth = pl.when(pl.col("label") == 1).then(probability).otherwise(1 - probability)
    return -given_to_the_truth.cast(pl.Float64).clip(1e-7).log().mean()


def monthly_ic(rows: pl.DataFrame, score: str, *within: str) -> pl.DataFrame:
    """Each month's `rank_ic`: the rank correlation of a score with the forward return, where it has one."""
    ic = pl.corr(score, "forward_return", method="spearman").fill_nan(None)
    return rows.group_by(*within, "month").agg(rank_ic=ic).drop_nulls("rank_ic").sort(*within, "month")


def summarise(rows: pl.DataFrame) -> dict[str, float | None]:
    """Log loss, hit rate and mean monthly rank IC of labelled rows with a `probability`."""
    probability = pl.col("probability")
    monthly = monthly_ic(rows, "probability")
    overall = rows.select(
        log_loss=log_loss(probability), hit_rate=((probability > 0.5) == (pl.col("label") == 1)).mean()
    )
    return overall.row(0, named=True) | monthly.select(pl.col("rank_ic").mean()).row(0, named=True)
