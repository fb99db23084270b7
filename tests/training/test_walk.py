import polars as pl
import pytest

from steelyard.core.errors import SteelyardError
from steelyard.training.backtest import served, walk
from steelyard.training.backtest.names import MODELS
from steelyard.training.workers import workers

from .building import FIRST, HORIZON, QUICK, dataset, scrambled

YEARS = [2012, 2013]


def walked(data, folder):
    with workers() as pool:
        return walk.walk_forward(pool, data, YEARS, QUICK, folder / "years", folder / "searches")


@pytest.fixture(scope="module")
def honest(data, tmp_path_factory):
    return walked(data, tmp_path_factory.mktemp("walk"))


def test_every_model_scores_every_member_of_every_test_month(data, honest):
    tested = data.rows.filter(pl.col("month").is_between(12 * 2012, data.last_month - HORIZON))
    assert honest.scores.select(tested.columns).equals(tested.sort("month", "company_id"))
    assert honest.scores.select(MODELS).null_count().sum_horizontal().item() == 0
    for model in ("lstm", "logistic", "boosted_trees"):
        assert honest.scores.select(pl.corr(model, "forward_return")).item() > 0.2


def test_no_models_score_depends_on_anything_later(data, honest, tmp_path):
    last = 12 * 2012 + 5
    other = scrambled(data, features=pl.col("month") > last, outcomes=pl.col("known_from") > 12 * 2012)
    scores = [one.scores.select("month", *MODELS) for one in (honest, walked(other, tmp_path))]
    assert scores[0].filter(pl.col("month") <= last).equals(scores[1].filter(pl.col("month") <= last))
    assert not scores[0].equals(scores[1])


def test_it_redoes_only_the_years_that_are_unfinished_damaged_or_changed(data, honest, tmp_path, monkeypatch):
    fitted, real = [], walk.train_model
    monkeypatch.setattr(walk, "train_model", lambda *given: fitted.append(given[2] // 12) or real(*given))

    def refitted(history=data):
        fitted.clear()
        assert walked(history, tmp_path).scores.select(MODELS).equals(honest.scores.select(MODELS))
        return fitted

    assert sorted(refitted()) == [2012, 2013, 2013]
    assert refitted() == []
    year = next((tmp_path / "years").glob("2012-*"))
    (year / "year.json").unlink()
    assert refitted() == [2012]
    (year / "scores.parquet").write_bytes(b"damaged")
    assert refitted() == [2012]
    assert refitted(scrambled(data, outcomes=pl.col("month") == 12 * 2013 + 4)) == [2013, 2013]
    assert len(list((tmp_path / "years").iterdir())) == 3


def test_the_input_that_drives_returns_is_the_important_one(honest):
    lost = dict(honest.importance.group_by("name").agg(pl.col("rank_ic_lost").mean()).rows())
    assert min(lost.pop("driver"), lost.pop("valuation")) > 0.2
    assert max(map(abs, lost.values())) < 0.05


def test_a_feature_is_measured_with_its_flag_and_its_categories():
    flags = dict.fromkeys(["a_missing", "a_rank_missing", "b_is_x", "b_other", "b_missing"], "Int8")
    groups = served._groups({"one": {"a": "Float32", "a_rank": "Float32"}, "two": flags})
    assert {name: group for (kind, name), group in groups.items() if kind == "feature"} == {
        "a": ["a", "a_missing"],
        "a_rank": ["a_rank", "a_rank_missing"],
        "b": ["b_is_x", "b_other", "b_missing"],
    }


def test_testing_starts_after_four_years_of_labels_or_as_soon_as_it_can(data):
    long = dataset(companies=5, months=90)
    assert walk.years_to_test(long, HORIZON) == [2015, 2016, 2017]
    assert walk.years_to_test(long, HORIZON, 2014) == [2014, 2015, 2016, 2017]
    assert walk.years_to_test(data, HORIZON) == [2011, 2012, 2013]
    with pytest.raises(SteelyardError, match="from 2011 to 2013, not 2010"):
        walk.years_to_test(data, HORIZON, 2010)
    with pytest.raises(SteelyardError, match="Too little history for a backtest"):
        walk.years_to_test(data.through(FIRST + 11), HORIZON)
