"""Small datasets whose signal is known, built without a workspace."""

from dataclasses import replace

import numpy as np
import polars as pl

from steelyard.core.files import fingerprint
from steelyard.core.months import format_month, parse_month
from steelyard.core.settings import ModelSettings
from steelyard.feature_repo.releases import ReleaseRecord
from steelyard.panel.sectors import SECTORS
from steelyard.training.dataset import Dataset
from steelyard.training.model import train_model
from steelyard.training.workers import workers

FIRST, HORIZON = parse_month("2010-01"), 3
VIEWS = {
    "valuation": {"book_to_market_rank": "Float32", "driver": "Float32"},
    "momentum": {"momentum_9m": "Float32"},
    "extended": {f"sector_{name}": "Int8" for name in SECTORS.values()} | {"sector_missing": "Int8"},
}
NAMES = [name for view in VIEWS.values() for name in view]
QUICK = ModelSettings(horizon_months=HORIZON, trials=0, max_epochs=2, ensemble_size=2)


def dataset(companies=48, months=48, signs=None):
    """Returns follow `driver`. `signs` gives each sector its number of companies and the driver's sign."""
    random = np.random.default_rng(0)
    signs = signs or {"energy": (companies, 1)}
    sector = np.repeat(list(signs), [count for count, _ in signs.values()])
    rows = pl.DataFrame({"company_id": [f"C{n:03}" for n in range(len(sector))], "sector": sector})
    rows = rows.join(pl.DataFrame({"month": np.arange(FIRST, FIRST + months, dtype=np.int32)}), how="cross")
    rows = rows.filter(pl.col("month") >= FIRST + pl.col("company_id").rle_id() % 5)  # unequal histories
    features = np.zeros((rows.height, len(NAMES)), np.float32)
    features[:, :3] = random.standard_normal((rows.height, 3))
    for name in set(signs) & set(SECTORS.values()):
        features[:, NAMES.index(f"sector_{name}")] = rows["sector"] == name
    sign = rows["sector"].replace_strict({name: sign for name, (_, sign) in signs.items()}).to_numpy()
    forward = pl.Series(0.1 * (sign * features[:, 1] + random.standard_normal(rows.height)))
    rows = rows.with_row_index("position").with_columns(
        known_from=pl.col("month") + HORIZON,
        forward_return=pl.when(pl.col("month") + HORIZON < FIRST + months).then(forward),
        next_return=forward / HORIZON,
        market_cap=random.random(rows.height),
        volatility=random.random(rows.height),
    )
    above = pl.col("forward_return") > pl.col("forward_return").median().over("month")
    marks = {format_month(month): fingerprint(str(month)) for month in range(FIRST, FIRST + months)}
    record = ReleaseRecord(id="x", month=max(marks), simulated=True, views=VIEWS, months=marks, settings={})
    return Dataset(rows.with_columns(label=above.cast(pl.Int8)), features, record)


def scrambled(data, features=False, outcomes=False):
    """With other features, and other returns, in the rows that each expression picks."""
    values = data.features.copy()
    values[data.rows.filter(features)["position"].to_numpy(), :3] *= -50
    forward = pl.col("forward_return")
    rows = data.rows.with_columns(
        forward_return=pl.when(outcomes).then(5 - 9 * forward).otherwise(forward),
        label=pl.when(outcomes).then(1 - pl.col("label")).otherwise("label"),
    )
    return replace(data, rows=rows, features=values)


def train(data, folder, month=None, scheduler=None, **settings):
    with workers(scheduler) as pool:
        return train_model(pool, data, month or data.last_month, QUICK.model_copy(update=settings), folder)
