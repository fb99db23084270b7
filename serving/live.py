"""Putting a release and a model into service.

All that the online store holds follows from the workspace's files, so `go_live` is also its repair.
"""

from contextlib import suppress
from functools import partial

import polars as pl

from ..core.bundle import OnnxModel
from ..core.errors import SteelyardError
from ..core.months import format_month, parse_month
from ..core.workspace import Workspace
from ..feature_repo.online import Head, OnlineStore, open_for_writing
from ..feature_repo.online.codec import pack_rows, pack_table
from ..feature_repo.releases import Release
from .records import recorded_scores, score_records
from .replay import initial_states, replay
from .scoring import fit_model


def go_live(workspace: Workspace, release: Release, model_id: str | None, **state: object) -> None:
    """Write what is missing, the state that enters the month included, and only then switch.

    `state` holds other changes to the workspace's state, made in the same step.
    """
    record, store = release.record, open_for_writing(workspace)
    store.backend.repair()

    def month_rows(month: str) -> dict[str, bytes]:
        rows = release.scan("features").filter(pl.col("month") == month).collect()
        return pack_rows(rows["company_id"], rows.select(record.feature_names).cast(pl.Float32).to_numpy())

    states = None
    if model_id and (model := _fit_model(workspace, model_id, release)):
        states = store.add(
            f"states-{model_id}-{record.id}",
            lambda: pack_table(_entering_states(store, release, model_id, model)),
        )
    head = Head(
        release=record.id,
        month=record.month,
        simulated=record.simulated,
        feature_names=record.feature_names,
        history=record.history_before(record.month),
        model=model_id,
        companies=store.add(
            f"companies-{record.id}", lambda: pack_table(release.scan("companies").collect())
        ),
        features={
            month: store.add(record.months[month], partial(month_rows, month))
            for month in _months_kept(workspace, record.month)
            if month in record.months
        },
        scores={},
        states=states,
    )
    head = with_scores(workspace, store, head)
    published_through = max(record.month, workspace.state.published_through or "")
    workspace.update_state(release=record.id, model=model_id, published_through=published_through, **state)
    store.switch(head)


def with_scores(workspace: Workspace, store: OnlineStore, head: Head) -> Head:
    """Add each kept month's latest scores, preferring those of the head's own release and model."""
    records = sorted(
        score_records(workspace), key=lambda r: (r.release, r.model) == (head.release, head.model)
    )
    kept = _months_kept(workspace, head.month)
    latest = {record.month: record for record in records if record.month in kept}

    def rows(month: str) -> dict[str, bytes]:
        record = latest[month]
        scores = recorded_scores(workspace, record)
        return pack_table(scores.with_columns(model=pl.lit(record.model), release=pl.lit(record.release)))

    scores = {
        month: store.add(f"scores-{latest[month].id}", partial(rows, month)) for month in sorted(latest)
    }
    return head.model_copy(update={"scores": scores})


def _months_kept(workspace: Workspace, last: str) -> list[str]:
    end = parse_month(last) + 1
    return [format_month(month) for month in range(max(0, end - workspace.settings.online.months), end)]


def _fit_model(workspace: Workspace, model_id: str, release: Release) -> OnnxModel | None:
    """None if the model is damaged or unfit. Features are published all the same, and `score` says why."""
    with suppress(SteelyardError):
        return fit_model(workspace, model_id, release.record)[1]
    return None


def _entering_states(store: OnlineStore, release: Release, model_id: str, model: OnnxModel) -> pl.DataFrame:
    """Each member's state before the published month, going on from the stored state where that holds."""
    record, features = release.record, release.scan("features")
    month, company = pl.col("month"), pl.col("company_id")
    members = features.filter(month == record.month).select("company_id").collect()
    since, stored = _still_valid_states(store, release, model_id) or ("", initial_states(model, members))
    stored = stored.join(members, on="company_id", how="semi")
    new = members.join(stored, on="company_id", how="anti")
    unread = pl.concat(
        features.filter(month >= start, month < record.month, company.is_in(ids["company_id"].implode()))
        for start, ids in ((since, stored), ("", new))
    )
    states = pl.concat([stored, initial_states(model, new)]).sort("company_id")
    return replay(model, unread.select("company_id", *record.feature_names).collect(), states)


def _still_valid_states(
    store: OnlineStore, release: Release, model_id: str
) -> tuple[str, pl.DataFrame] | None:
    """The stored states and the month they enter, unless the model or the history before it has changed."""
    with suppress(SteelyardError):
        head, states = store.read(lambda snapshot: (snapshot.head, snapshot.states()))
        same_history = head.month <= release.record.month and head.history == release.record.history_before(
            head.month
        )
        if states is not None and head.model == model_id and same_history:
            return head.month, states
    return None
