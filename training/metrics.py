"""How good probabilities were."""

import polars as pl


def log_loss(probability: pl.Expr) -> pl.Expr:
    given_to_the_truth = pl.when(pl.col("label") == 1).then(probability).otherwise(1 - probability)
    return -given_to_the_truth.cast(pl.Float64).clip(1e-7).log().mean()


def summarise(rows: pl.DataFrame) -> dict[str, float | None]:
    """Log loss, hit rate and mean monthly rank IC of labelled rows with a `probability`."""
    probability = pl.col("probability")
    ic = pl.corr(probability, "forward_return", method="spearman").fill_nan(None)
    monthly = rows.group_by("month").agg(ic=ic).sort("month")
    overall = rows.select(
        log_loss=log_loss(probability), hit_rate=((probability > 0.5) == (pl.col("label") == 1)).mean()
    )
    return overall.row(0, named=True) | monthly.select(rank_ic=pl.col("ic").mean()).row(0, named=True)
