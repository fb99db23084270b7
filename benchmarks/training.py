"""Training beside pyqlib's LSTM and a bare torch loop, and reading features beside the bare Feast call."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
import torch
from feast import FeatureStore

from benchmarks.harness import Measure, Result, agree, has_peers, timed, timed_by_peer
from benchmarks.markets import FULL, SMALL, Size, workspace
from steelyard.core.months import month_end
from steelyard.core.workspace import Workspace
from steelyard.feature_repo.feast_plugin.objects import SERVICE
from steelyard.feature_repo.releases import open_release
from steelyard.training.dataset import PADDING, Dataset, load_dataset
from steelyard.training.fitting import Fit, batch_companies
from steelyard.training.network import Hyperparameters, Scaling

SIZES = SMALL, FULL
NETWORK = Hyperparameters(hidden_size=64, layers=2, dropout=0)  # pyqlib's default
QLIB_ROWS = 20_000  # its time for a row does not depend on how many there are
UNIT = "µs a row"


def training(scratch: Path) -> Iterator[Result]:
    """One epoch of two layers of 64 units on one thread, for each labelled row."""
    torch.set_num_threads(1)
    for size in SIZES:
        history = _load(Workspace(workspace(scratch, size)))
        data = history.known_by(history.last_month).through(history.labelled.last_month)
        job, ours = f"Training, {size}", _epochs(data)
        yield Result(job, ours, "A bare torch.nn.LSTM loop", _bare_epochs(data), target=1 / 1.3)
        if has_peers(job):
            yield Result(job, ours, "pyqlib's LSTM, 20-month windows", _qlib_epochs(data, scratch), target=20)


def tensors(scratch: Path) -> Iterator[Result]:
    for size in SIZES:
        yield _tensors(Workspace(workspace(scratch, size)), size)


def _tensors(found: Workspace, size: Size) -> Result:
    release = open_release(found)
    entities = release.scan("labels").select("company_id", "month", "event_timestamp").collect().to_pandas()
    store, names = FeatureStore(repo_path=str(found.root)), release.record.feature_names
    kept = {}  # the last answer alone, since each is large

    def bare() -> None:
        kept["table"] = store.get_historical_features(entities, store.get_feature_service(SERVICE)).to_arrow()

    _load(found)  # both sides start warm
    ours = timed(lambda: kept.update(ours=_load(found).features), before=lambda: kept.pop("ours", None))
    theirs = timed(bare, before=lambda: kept.pop("table", None))
    table = pl.DataFrame(kept.pop("table")).sort("company_id", "month")
    agree(np.array_equal(kept["ours"], table.select(pl.col(names).cast(pl.Float32)).to_numpy()), True)
    return Result(f"Features to tensors, {size}", ours, "get_historical_features", theirs, target=1 / 1.3)


def _load(found: Workspace) -> Dataset:
    return load_dataset(found, open_release(found))


def _epochs(data: Dataset) -> Measure:
    fit = Fit(Scaling.of(data), NETWORK, seed=0)
    return _per_row(timed(lambda: fit.train_epoch(data)), data.rows["label"].count())


def _bare_epochs(data: Dataset) -> Measure:
    """The same batches, scaled and padded beforehand, with one output and no penalty or averaging."""
    scaling, positions = Scaling.of(data), data.rows["position"].to_numpy()
    labels = data.rows["label"].fill_null(0).to_numpy().astype(np.float32)
    batches = [
        list(
            map(
                torch.from_numpy,
                (scaling.apply(data.features[positions[rows]]), labels[rows], rows != PADDING),
            )
        )
        for rows in data.batches(batch_companies(data), np.random.default_rng(0))
    ]
    lstm = torch.nn.LSTM(data.features.shape[1], NETWORK.hidden_size, NETWORK.layers)
    head = torch.nn.Linear(NETWORK.hidden_size, 1)
    optimizer = torch.optim.AdamW([*lstm.parameters(), *head.parameters()], fused=True)

    def epoch() -> None:
        for features, label, real in batches:
            optimizer.zero_grad()
            logit = head(lstm(features)[0])[..., 0]
            torch.nn.functional.binary_cross_entropy_with_logits(logit, label, real).backward()
            optimizer.step()

    return _per_row(timed(epoch), data.rows["label"].count())


def _qlib_epochs(data: Dataset, scratch: Path) -> Measure:
    rows = data.labelled.sample(QLIB_ROWS).rows
    features = pl.DataFrame(Scaling.of(data).apply(data.features[rows["position"].to_numpy()]))
    keys = rows.select(datetime=month_end(pl.col("month")).cast(pl.Datetime), instrument="company_id")
    file = scratch / "qlib.parquet"
    keys.hstack(features).with_columns(rows["percentile"]).write_parquet(file)
    epochs = timed_by_peer("pyqlib", file)
    return _per_row(epochs, epochs.answer)


def _per_row(seconds: Measure, rows: int) -> Measure:
    return Measure(seconds.values, UNIT, seconds.peak).times(1e6 / rows)
