from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import torch

from benchmarks import evidence
from steelyard.core.bundle import OnnxModel
from steelyard.core.settings import ModelSettings
from steelyard.training import device
from steelyard.training import model as training
from steelyard.training.backtest.served import served_scores
from steelyard.training.dataset import Split
from steelyard.training.ensemble import calibrate
from steelyard.training.fitting import Fit
from steelyard.training.metrics import monthly_ic
from steelyard.training.network import Hyperparameters, Network, Scaling
from steelyard.training.stopping import best_epoch

from .building import FIRST, NAMES, dataset, scrambled, train

MONTH = pl.col("month")


def test_the_same_data_and_seed_give_the_same_model(data, model, tmp_path):
    assert train(data, tmp_path)[1] == model[1]
    assert train(data, tmp_path, seed=1)[1] != model[1]


def test_nothing_unknown_at_a_month_changes_its_model(data, tmp_path):
    month = FIRST + 35
    late = (pl.col("company_id") == "C007") & (month - 3 == MONTH)  # its prices stopped, and nobody knew why
    data = replace(data, rows=data.rows.with_columns(pl.col("known_from") + 2 * late.cast(pl.Int32)))

    def graph(name, **changes):
        return train(scrambled(data, **changes), tmp_path / name, month, trials=2)[1]

    honest = graph("same")
    assert graph("future", features=month < MONTH, outcomes=pl.col("known_from") > month) == honest
    assert graph("past", outcomes=pl.col("known_from") == month) != honest


def test_scaling_is_fitted_on_training_rows_alone(data, tmp_path, monkeypatch):
    seen = []
    real = training._finish
    monkeypatch.setattr(training, "_finish", lambda *given: seen.append(given[1:]) or real(*given))
    train(data, tmp_path)
    split, rehearsal, final = seen[0]
    for ensemble, last in ((rehearsal, split.train_end), (final, split.validation_end)):
        values = data.through(last).feature("driver")
        low, high = np.quantile(values, [0.005, 0.995])
        found = [part[NAMES.index("driver")] for part in vars(ensemble.scaling).values()]
        values = values.clip(low, high)
        assert found == pytest.approx([low, high, values.mean(), 1 / values.std()], abs=1e-5)


def test_the_forget_gate_starts_at_one():
    for layer in Network(5, Hyperparameters(hidden_size=4, layers=2), np.random.default_rng(0)).layers:
        assert (layer.bias_ih_l0 + layer.bias_hh_l0).tolist() == [0] * 4 + [1] * 4 + [0] * 8


def test_an_early_lucky_epoch_is_not_the_best():
    assert [best_epoch(ics) for ics in ([0.1], [0.3, 0.1], [0.9, 0, 0, 0.1, 0.3, 0.2])] == [1, 2, 5]


@pytest.mark.parametrize("signal", [True, False])
def test_on_the_simulator_it_finds_a_planted_signal_and_no_other(signal, monkeypatch):
    monkeypatch.setattr(evidence, "SETTINGS", ModelSettings(trials=0, max_epochs=8, ensemble_size=1))
    with evidence.published(evidence.simulate_market(600, 240, 5, signal).tables) as (workspace, data):
        found = evidence.estimate(monthly_ic(evidence.tested(workspace, data), "lstm")["rank_ic"], 12)
    assert found.low > 0 if signal else abs(found.mean) < 2 * found.error


def calibrated(correlation, years):
    """The probabilities, and labels drawn with this correlation, for outputs at a wrong level and scale."""
    score, noise = np.random.default_rng(0).standard_normal((2, 200_000))
    excess = correlation * score + np.sqrt(1 - correlation**2) * noise
    outputs = np.stack([7 + 3 * score] * 2, axis=1)
    rows = pl.DataFrame(outputs, ["rank_output", "excess_output"]).with_columns(
        month=0, excess=excess, label=(excess > 0).astype(int)
    )
    probability, _ = calibrate(rows, Split(0, 1, 12 * years), rows, rows["excess"]).apply(outputs)
    return probability[np.argsort(score)], rows["label"].to_numpy()[np.argsort(score)]


@pytest.mark.parametrize("correlation", [0.1, 0.5])
def test_long_validation_gives_probabilities_that_come_true(correlation):
    given, observed = (values.reshape(10, -1).mean(axis=1) for values in calibrated(correlation, years=40))
    assert given == pytest.approx(observed, abs=0.02)


def test_short_validation_is_shrunk_and_a_bad_one_never_turns_the_ranking_round():
    assert calibrated(0.2, years=1)[0].std() < 0.6 * calibrated(0.2, years=40)[0].std()
    probability, _ = calibrated(-0.3, years=5)
    assert (np.diff(probability) >= 0).all()
    assert 0 < probability.std() < 0.01


def test_each_large_sector_gets_its_own_networks_and_the_rest_the_pooled_ones(tmp_path):
    data = dataset(
        signs={"energy": (150, 1), "utilities": (90, -1), "materials": (10, 1), "unknown": (10, 1)}
    )
    month = FIRST + 36
    manifest, graph = train(data, tmp_path, month, by_sector=True, max_epochs=8, ensemble_size=1)
    pooled = train(data, tmp_path, month, max_epochs=8, ensemble_size=1)[1]
    assert manifest.sectors == ["energy", "utilities"]

    tested = data.rows.filter(month <= MONTH)
    rows = tested.with_columns(
        own=served_scores(data, graph, month)["lstm"], pooled=served_scores(data, pooled, month)["lstm"]
    )
    utilities = rows.filter(sector="utilities").drop_nulls("label")
    assert monthly_ic(utilities, "own")["rank_ic"].mean() > 0.3
    assert monthly_ic(utilities, "pooled")["rank_ic"].mean() < 0
    rest = rows.filter(pl.col("sector").is_in(["materials", "unknown"]))
    assert rest.select(pl.corr("own", "pooled", method="spearman")).item() == pytest.approx(1)
    assert OnnxModel(graph).state_size == 3 * OnnxModel(pooled).state_size


def test_a_gpu_is_chosen_if_there_is_one_and_set_to_repeat_itself(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", False)
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":16:8")
    assert device.training_device.__wrapped__().type == "cuda"
    assert torch.backends.cudnn.deterministic


def test_a_huge_or_constant_input_leaves_the_weights_finite(data):
    known = data.known_by(data.last_month)
    features = known.features.copy()
    features[::500, 0], features[:, 2] = 3e38, 7
    known = replace(known, features=features)
    fit = Fit(Scaling.of(known), Hyperparameters(), 0)
    fit.train_epoch(known)
    assert all(weights.isfinite().all() for weights in fit.network.parameters())
