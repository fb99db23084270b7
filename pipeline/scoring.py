"""Scoring the published month. This imports neither torch, Feast nor Great Expectations."""

from pathlib import Path
from typing import TYPE_CHECKING

from ..core.errors import SteelyardError
from ..core.files import check_table_path, write_table
from ..core.workspace import Workspace, WorkspaceLike
from ..feature_repo.online import open_for_writing
from ..feature_repo.releases import open_release
from ..feature_repo.stock import as_feast_serves_it
from ..serving.live import go_live, with_scores
from ..serving.records import add_record, recorded_scores, scores_file
from ..serving.scoring import fit_model, score_month

if TYPE_CHECKING:
    import pandas as pd


def score(out: str | Path | None = None, workspace: WorkspaceLike = None) -> "pd.DataFrame":
    """The published month's ranking, which also goes to the online store and the permanent record.

    The frame's `attrs` name the `model`, the `release` and the record's `file`, and say if it is `simulated`.
    """
    workspace = Workspace(workspace)
    if out:
        check_table_path(Path(out))
    with workspace.locked("score"):
        release, model_id = open_release(workspace), workspace.state.model
        if model_id is None:
            raise SteelyardError("There is no model yet. Run `steelyard train` first.")
        manifest, model = fit_model(workspace, model_id, release.record)
        store = open_for_writing(workspace)
        head = store.head()
        if not (head and head.states and (head.release, head.model) == (release.record.id, model_id)):
            go_live(workspace, release, model_id)  # the last run stopped just before its switch
        head, scores = store.read(
            lambda snapshot: (snapshot.head, score_month(as_feast_serves_it(workspace, snapshot), model))
        )
        record = add_record(workspace, release.record, manifest, scores)
        store.switch(with_scores(workspace, store, head))
    scores = recorded_scores(workspace, record)
    if out:
        write_table(Path(out), scores)
    ranking = scores.to_pandas()
    ranking.attrs = record.model_dump(include={"model", "release", "simulated"})
    ranking.attrs["file"] = str(scores_file(workspace, record))
    return ranking
