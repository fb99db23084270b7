import numpy as np
import polars as pl
import pytest

from steelyard.core.errors import SteelyardError
from steelyard.feature_repo.releases import open_release
from steelyard.training.dataset import PADDING, load_dataset, months_needed, split_months

from .building import FIRST, HORIZON, dataset


def test_features_come_through_feast_in_the_order_of_the_rows(trained):
    release = open_release(trained)
    data = load_dataset(trained, release)
    stored = release.scan("features").collect().sort("company_id", "month")
    assert data.rows["company_id"].equals(stored["company_id"])
    assert np.array_equal(data.features, stored.select(release.record.feature_names).to_numpy())


@pytest.mark.parametrize("horizon", [1, 3, 12, 24])
def test_every_training_label_is_known_before_validation_starts(data, horizon):
    known = data.known_by(data.last_month)
    split = split_months(known, horizon)
    assert split.train_end + horizon == split.validation_start - 1
    assert split.validation_end == data.last_month - HORIZON


def test_too_little_history_is_refused_with_what_is_needed(data):
    assert split_months(data.known_by(FIRST + HORIZON + months_needed(12) - 1), 12).train_end >= FIRST
    with pytest.raises(SteelyardError, match=r"13 months have a label.*about 17"):
        split_months(data.known_by(FIRST + HORIZON + 12), 12)
    with pytest.raises(SteelyardError, match="0 months have a label"):
        split_months(data.known_by(FIRST), 12)


def test_targets_are_ranked_and_clipped_within_each_month():
    data = dataset(companies=101, months=9)
    rows = data.known_by(data.last_month).rows.filter(month=FIRST + 5).sort("forward_return")
    returns = rows["forward_return"].to_numpy()
    assert rows["percentile"].to_numpy() == pytest.approx((np.arange(101) + 0.5) / 101)
    assert rows["label"].to_list() == [0] * 51 + [1] * 50
    assert rows["excess"].to_numpy() == pytest.approx(returns.clip(returns[1], returns[-2]) - returns[50])


def test_batches_hold_every_row_once_with_padding_last(data):
    batches = list(data.batches(7, np.random.default_rng(0)))
    rows = np.concatenate([batch.ravel() for batch in batches])
    assert sorted(rows[rows != PADDING]) == list(range(data.rows.height))
    for history in (column for batch in batches for column in batch.T):
        real = data.rows[history[: (history != PADDING).sum()]]
        assert real["company_id"].n_unique() == 1
        assert real["month"].to_list() == list(range(real["month"][0], data.last_month + 1))


def test_a_sample_keeps_whole_companies(data):
    sample = data.sample(data.rows.height // 2).rows
    assert 0 < sample.height < data.rows.height
    assert sample.equals(data.rows.filter(pl.col("company_id").is_in(sample["company_id"].implode())))
