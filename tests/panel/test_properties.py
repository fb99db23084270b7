"""What must hold for any market, checked on seeded ones with dirt in them."""

import random
from datetime import date

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from steelyard import pipeline
from steelyard.core.settings import Settings
from steelyard.core.workspace import Workspace
from steelyard.feature_repo.compute import compute_features
from steelyard.panel.build import build_panel
from steelyard.panel.labels import OUTCOMES
from steelyard.pipeline import auditing

from .building import Built, frames
from .markets import START, market
from .oracle import month

SETTINGS = Settings()
LAST = START + 59


def any_market(seed, dirty=True):
    """Some have weekly prices, and some have share counts in the prices table too."""
    tables = market(seed, companies=12, prices="weekly" if seed % 2 else "monthly", dirty=dirty)
    if seed % 3 == 0 and dirty:
        rng = random.Random(seed)
        for row in tables["prices"]:
            row["shares_outstanding"] = rng.choice([None, None, 2e7, 2e7, 3e8, 2e10])
    return tables


def stored(folder, *parts):
    for part in parts:
        pipeline.ingest(part, workspace=folder)
    return Workspace(folder).state.tables


@pytest.mark.parametrize("seed", range(4))
def test_no_month_depends_on_later_data(seed):
    tables = frames(any_market(seed))
    full = build_panel(tables, SETTINGS, LAST)
    assert full.set_aside["reason"].n_unique() >= 4
    for cut in random.Random(seed).sample(range(START + 6, LAST), 4):
        past = build_panel(auditing.files_at(tables, cut, SETTINGS), SETTINGS, cut)
        for now, then in (
            (full.rows.drop(OUTCOMES), past.rows.drop(OUTCOMES)),
            (compute_features(full.rows, 12), compute_features(past.rows, 12)),
            (full.set_aside, past.set_aside),
        ):
            as_text = {"company_id": pl.String}
            assert_frame_equal(
                now.filter(pl.col("month") <= cut).cast(as_text), then.cast(as_text), check_exact=True
            )


@pytest.mark.parametrize("seed", range(2))
def test_row_order_table_order_repeats_and_parts_change_nothing(tmp_path, seed):
    tables = frames(any_market(seed))
    whole = stored(tmp_path / "whole", tables)
    shuffled = {name: table.sample(fraction=1, shuffle=True, seed=seed) for name, table in tables.items()}
    one_by_one = [{name: shuffled[name]} for name in random.Random(seed).sample(list(tables), len(tables))]
    early = auditing.files_at(tables, START + 30, SETTINGS)
    late = {
        name: table.join(early[name], table.columns, how="anti", nulls_equal=True)
        for name, table in tables.items()
    }

    assert stored(tmp_path / "whole", tables) == whole
    assert stored(tmp_path / "one by one", *one_by_one) == whole
    assert stored(tmp_path / "in order", early, late) == whole
    assert stored(tmp_path / "backward", late, early) == whole
    assert stored(tmp_path / "overlapping", early, tables, late) == whole


@pytest.mark.parametrize("seed", range(4))
def test_a_split_changes_no_feature_universe_decision_or_label(seed):
    tables = any_market(seed, dirty=False)
    before = Built(**tables, settings={})
    rng = random.Random(seed)
    for company in tables["companies"][:3]:
        prices = [row for row in tables["prices"] if row["company_id"] == company["company_id"]]
        split, ratio = (
            rng.choice([row for row in prices if row["date"] > date(2018, 9, 1)]),
            rng.choice([3, 0.2]),
        )
        split["split_ratio"] = (split["split_ratio"] or 1) * ratio
        for row in prices[prices.index(split) :]:
            row["close"] /= ratio
        for row in tables["statements"]:
            counted_on = row["filed"] or row["period_end"]
            if (
                row["company_id"] == split["company_id"]
                and counted_on >= split["date"]
                and "shares_outstanding" in row
            ):
                row["shares_outstanding"] *= ratio
    after = Built(**tables, settings={})

    columns = "company_id", "month", "reason", "market_cap", "forward_return", "label"
    assert_frame_equal(after.panel.rows.select(columns), before.panel.rows.select(columns), rel_tol=1e-9)
    assert_frame_equal(after.features, before.features, rel_tol=1e-6)


def test_a_split_after_the_last_month_changes_nothing():
    tables = market(5)
    before = Built(**tables)
    split = {"company_id": "C0", "date": date(2022, 1, 5), "close": 4.0, "split_ratio": 10.0}
    assert month(split["date"]) == before.panel.last_month + 1
    after = Built(**tables | {"prices": [*tables["prices"], split]})
    assert after.panel.rows.equals(before.panel.rows) and after.features.equals(before.features)
