"""One step from the stored state must equal a replay of the whole history, whatever came before."""

import numpy as np
import polars as pl
import pytest

from steelyard import pipeline
from steelyard.core.bundle import load_model, read_manifest
from steelyard.serving import live


def assert_step_equals_replay(workspace):
    ranking = pipeline.score(workspace=workspace).set_index("company_id")
    manifest = read_manifest(workspace.models, workspace.state.model)
    model = load_model(workspace.models, manifest)
    features = pipeline.export_features(workspace=workspace)
    assert set(ranking.index) == set(features[features.month == features.month.max()].company_id)
    for company, history in features[features.company_id.isin(ranking.index)].groupby("company_id"):
        whole = model.run(history[manifest.features].to_numpy(np.float32)[None], model.initial_state(1))
        stepped = ranking.loc[company, ["probability", "expected_excess_return"]].tolist()
        assert stepped == pytest.approx(
            [whole.probability[0, -1], whole.expected_excess_return[0, -1]], abs=1e-5
        )
    return ranking


@pytest.fixture
def replayed_rows(monkeypatch):
    counts, replay = [], live.replay
    monkeypatch.setattr(
        live, "replay", lambda model, rows, states: counts.append(rows.height) or replay(model, rows, states)
    )
    return counts


def test_after_training_a_rerun_and_a_new_month(trained, replayed_rows):
    june = assert_step_equals_replay(trained)
    pipeline.materialize("2024-06", trained)
    assert assert_step_equals_replay(trained).equals(june)
    assert replayed_rows == []

    pipeline.materialize("2024-07", trained)
    july = assert_step_equals_replay(trained)
    assert replayed_rows == [len(july.index.intersection(june.index))]  # one step each, not their histories


def test_after_a_new_listing_and_a_return_to_the_universe(trained, market):
    returning = pipeline.score(workspace=trained).company_id[0]
    facts = market.tables["companies"].filter(company_id=returning)
    away, back = (
        facts.with_columns(exchange=pl.lit(exchange), valid_from=pl.date(2024, month, 1))
        for exchange, month in (("OTC", 7), ("NYSE", 9))
    )
    recent = {
        "statements": pl.col("period_end").dt.year() >= 2023,
        "prices": pl.col("date") > pl.date(2024, 9, 1),
    }
    listing = {
        name: table.filter(recent.get(name, True), company_id=returning).with_columns(
            company_id=pl.lit("SIMULATED-NEW")
        )
        for name, table in market.tables.items()
        if name != "index"
    }
    pipeline.ingest(listing | {"companies": pl.concat([away, back, listing["companies"]])}, workspace=trained)

    pipeline.materialize("2024-07", trained)
    assert not {returning, "SIMULATED-NEW"} & set(assert_step_equals_replay(trained).index)
    pipeline.materialize("2024-11", trained)
    assert {returning, "SIMULATED-NEW"} <= set(assert_step_equals_replay(trained).index)


def test_after_a_correction_of_history(trained, market):
    before = pipeline.score(workspace=trained)
    year = market.tables["statements"].filter(
        pl.col("period_end").dt.year() == 2022, company_id=before.company_id[0]
    )
    pipeline.ingest({"statements": year.with_columns(pl.col("net_income") * -2)}, workspace=trained)
    pipeline.materialize("2024-06", trained)
    assert assert_step_equals_replay(trained).probability[before.company_id[0]] != before.probability[0]


def test_after_a_new_model_and_a_rollback(trained):
    first = assert_step_equals_replay(trained)
    trained.settings_file.write_text(trained.settings_file.read_text() + "seed = 1\n")
    pipeline.promote(pipeline.train(workspace=trained).id, trained)
    assert not np.allclose(assert_step_equals_replay(trained).probability[first.index], first.probability)
    pipeline.roll_back(trained)
    assert assert_step_equals_replay(trained).equals(first)
