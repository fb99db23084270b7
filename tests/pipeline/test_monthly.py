"""The monthly run, the permanent record, and the choice of model."""

from datetime import date

import numpy as np
import polars as pl
import pytest

from steelyard import pipeline
from steelyard.core.errors import SteelyardError
from steelyard.core.workspace import Workspace
from steelyard.feature_repo.online import open_store
from steelyard.pipeline import publishing
from steelyard.serving.changes import ranking_changes
from steelyard.serving.records import recorded_scores, score_records
from tests.conftest import QUICK_SETTINGS


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def another_model(workspace):
    workspace.settings_file.write_text(QUICK_SETTINGS + "seed = 1\n")
    return pipeline.train(workspace=workspace.root).id


def test_catching_up_equals_a_rebuild_from_nothing(trained, market, tmp_path, cli):
    code, out, _ = cli("monthly", "--workspace", trained.root)
    assert code == 0
    for part in ("skipped months: 2024-07, 2024-08", "Biggest movers since 2024-11", "Model's age: 6 months"):
        assert part in out
    records = {record.month: record for record in score_records(trained)}
    assert [month for month, record in records.items() if not record.caught_up] == ["2024-06", "2024-12"]

    fresh = Workspace(tmp_path / "fresh")
    (trained.models).rename(fresh.models)
    pipeline.ingest(market.tables, workspace=fresh)
    for month in ("2024-09", "2024-12"):
        pipeline.materialize(month, fresh)
        pipeline.promote(trained.state.model, fresh)
        rebuilt = pipeline.score(workspace=fresh).set_index("company_id").probability
        recorded = recorded_scores(trained, records[month])
        assert np.allclose(rebuilt[recorded["company_id"]], recorded["probability"], atol=1e-5)
        assert score_records(fresh)[-1].data_fingerprint == records[month].data_fingerprint
    assert fresh.state.release == trained.state.release


def test_a_repeat_does_no_work_and_changes_nothing(trained, market, monkeypatch):
    first = pipeline.monthly(workspace=trained)
    before = trained.state, files(trained.scores), files(trained.releases)
    monkeypatch.setattr(publishing, "build_panel", None)
    again = pipeline.monthly(market.tables, workspace=trained)
    assert (trained.state, files(trained.scores), files(trained.releases)) == before
    assert again.ranking.equals(first.ranking)


def test_a_correction_is_reported_and_rescored_beside_the_old_entry(trained, market):
    before, top = files(trained.scores), pipeline.score(workspace=trained).company_id[0]
    year = market.tables["statements"].filter(pl.col("period_end").dt.year() == 2023, company_id=top)
    pipeline.ingest({"statements": year.with_columns(pl.col("capex") * 2)}, workspace=trained)
    assert "the earliest in 2023-" in pipeline.materialize("2024-06", trained).changes
    assert not pipeline.status(trained).scored
    pipeline.score(workspace=trained)

    old, new = score_records(trained)
    assert (old.month, old.model_fingerprint) == (new.month, new.model_fingerprint)
    assert old.data_fingerprint != new.data_fingerprint
    assert before.items() < files(trained.scores).items()
    assert pipeline.status(trained).scored


def test_a_failed_gate_leaves_the_last_release_serving(trained, market, cli):
    state, head = trained.state, open_store(trained).head()
    last_months = market.tables["prices"].filter(pl.col("date") > date(2024, 10, 1))
    pipeline.ingest({"prices": last_months.with_columns(pl.col("close") * 100)}, workspace=trained)
    code, out, error = cli("monthly", "--workspace", trained.root)
    assert (code, out) == (1, "")
    assert "nothing was published" in error
    assert (trained.state.release, open_store(trained).head()) == (state.release, head)
    assert [folder.name for folder in trained.releases.iterdir()] == [state.release]


def test_old_releases_and_months_are_pruned(trained):
    trained.settings_file.write_text(QUICK_SETTINGS + "[online]\nmonths = 2\n")
    ids = [pipeline.materialize(month, trained.root).release for month in ("2024-07", "2024-08")]
    assert sorted(folder.name for folder in trained.releases.iterdir()) == ids
    store = open_store(trained)
    assert list(store.head().features) == ["2024-07", "2024-08"]
    assert store.backend.segments() == store.head().segments() | {"head"}


def test_retraining_waits_for_promotion_and_can_be_rolled_back(trained, cli):
    first, second = trained.state.model, another_model(trained)
    assert first == trained.state.model == open_store(trained).head().model != second
    assert "There are no months" in cli("models", "compare", second, "--workspace", trained.root)[1]

    assert cli("models", "promote", second, "--workspace", trained.root)[0] == 0
    assert pipeline.score(workspace=trained).attrs["model"] == second
    assert pipeline.models(trained).set_index("model").serving.to_dict() == {first: False, second: True}
    assert pipeline.roll_back(trained) == first
    assert open_store(trained).read(lambda snapshot: snapshot.scores())["model"][0] == first
    assert "No other model" in cli("models", "rollback", "--workspace", trained.root)[2]
    assert "There is no model nope" in cli("models", "promote", "nope", "--workspace", trained.root)[2]


def test_a_model_never_scores_a_month_whose_future_it_has_seen(trained):
    pipeline.materialize("2023-06", trained)
    with pytest.raises(SteelyardError, match="cannot score 2023-06: it has seen returns up to 2024-06"):
        pipeline.score(workspace=trained)
    assert open_store(trained).head().scores == {}


def test_past_rankings_are_graded_and_models_compared_on_unseen_months(trained):
    pipeline.materialize("2023-06", trained)
    earlier = pipeline.train(workspace=trained).id
    pipeline.promote(earlier, trained)
    ranking = pipeline.score(workspace=trained)
    pipeline.materialize("2023-09", trained)
    later = pipeline.train(workspace=trained).id
    assert pipeline.status(trained).grades is None

    pipeline.materialize(workspace=trained)
    (grade,) = pipeline.status(trained).grades.to_dict("records")
    rows = ranking.merge(pipeline.export_panel(workspace=trained), on=["company_id", "month"])
    assert (grade["month"], grade["model"], grade["companies"]) == ("2023-06", earlier, len(ranking))
    assert grade["rank_ic"] == pytest.approx(rows.probability.corr(rows.forward_return, "spearman"), abs=1e-6)

    comparison = pipeline.compare(later, trained)
    assert comparison.unseen_months == ["2023-09", "2023-10", "2023-11", "2023-12"]
    assert list(comparison.results.model) == [earlier, later]

    trained.settings_file.write_text(QUICK_SETTINGS + "horizon_months = 6\n")
    pipeline.materialize(workspace=trained)
    assert pipeline.status(trained).grades is None  # six months' outcomes cannot grade twelve months' odds
    with pytest.raises(SteelyardError, match=r"another model\.horizon_months"):
        pipeline.score(workspace=trained)


def test_training_refuses_labels_built_under_other_settings(trained):
    trained.settings_file.write_text(QUICK_SETTINGS + "horizon_months = 6\n")
    with pytest.raises(SteelyardError, match="Run `steelyard materialize` first"):
        pipeline.train(workspace=trained.root)


def test_entries_exits_and_movers():
    def ranking(ids):
        return pl.DataFrame(
            {"company_id": list(ids), "ticker": list(ids), "name": list(ids), "rank": range(1, len(ids) + 1)}
        )

    changes = ranking_changes(ranking("abcd"), ranking("debc"), top=2)
    assert [list(rows["ticker"]) for rows in changes] == [["d", "e"], ["a", "b"], ["d", "b", "c"]]
