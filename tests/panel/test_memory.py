"""A build that goes on from what an earlier one kept equals a build of all of history, to the last bit."""

import random
from datetime import date, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from steelyard.core.months import format_month
from steelyard.core.settings import Settings
from steelyard.feature_repo.views import build_features
from steelyard.panel.build import build_panel, known_by, month_known
from steelyard.panel.corrections import Corrections
from steelyard.panel.labels import OUTCOMES
from steelyard.panel.memory import Memory
from steelyard.pipeline.building import companies_as_of
from steelyard.pipeline.checkpoint import warm_up
from steelyard.validation.candidate import Candidate
from steelyard.validation.counts import count_rows
from steelyard.validation.suites import monthly_suites

from .building import closes, frames, quarterly
from .markets import START, market
from .oracle import ITEMS, month

MONTHS = 156
SETTINGS = [
    {"features": {"extended": True}},
    {
        "data": {"stale_months": 5, "carry_months": 20, "filing_lag_months": 14},
        "model": {"horizon_months": 3},
    },
    {"data": {"stale_months": 40}, "model": {"horizon_months": 18}},
]


def rough_market(seed):
    """A dirty market whose companies also fall silent for years, crash, and report items on and off."""
    rng = random.Random(seed)
    tables = market(seed, companies=40, months=MONTHS, prices="weekly" if seed % 2 else "monthly", dirty=True)

    def spell(longest):
        first = START + rng.randrange(MONTHS)
        return range(first, first + rng.choice([2, 11, 14, 19, 30, longest]))

    ids = [f"C{number}" for number in range(2, 40)]
    halts, silences = ({company: spell(90) for company in rng.sample(ids, 24)} for _ in range(2))
    blanks = {company: (rng.sample([*ITEMS, "shares_outstanding"], 8), spell(90)) for company in ids}
    quoted, unbalanced = rng.sample(ids, 8), rng.sample(ids, 10)
    awakenings = {}
    for row in tables["prices"]:
        company, now = row["company_id"], month(row["date"])
        if company in quoted:
            row["shares_outstanding"] = rng.choice([None, None, 2e7, 2e7, 3e8, 2e10])
        if company in halts and now == halts[company].start - 1 and company[-1] < "5":
            row.update(close=row["close"] / 100, total_return=None)
        if now in halts.get(company, ()):
            row.update(close=None, total_return=None, split_ratio=None)
    for row in tables["statements"]:
        company, now = row["company_id"], month(row["period_end"])
        if company in blanks and now in blanks[company][1]:
            row.update(dict.fromkeys(blanks[company][0]))
        if company in unbalanced:
            row.update(total_liabilities=1.0)
        if company in silences and 0 <= now - silences[company].stop < 3:  # only the far past can judge these
            row.update(cash=abs(row.get("cash") or 1e6) / 1000)
            awakenings[company] = row["filed"] or row["period_end"]
        if row["filed"] and rng.random() < 0.02:
            row["filed"] += timedelta(rng.randrange(2000))
    for row in tables["prices"]:
        if row["close"] and row["date"] > awakenings.get(row["company_id"], date.max):
            row.update(split_ratio=2.0, total_return=None)
            del awakenings[row["company_id"]]
    tables["prices"] = [row for row in tables["prices"] if row["close"] is not None or rng.random() < 0.02]
    tables["statements"] = [
        row
        for row in tables["statements"]
        if month(row["period_end"]) not in silences.get(row["company_id"], ())
    ]
    return frames(tables)


def products(tables, settings, last_month, memory, since):
    """All that is made from a build, for the months that `since` builds."""
    panel = build_panel(tables, settings, last_month, memory)
    known = known_by(tables, last_month, settings)
    counts = count_rows(known, panel, settings)
    views, features = build_features(tables, panel, settings)
    suites = monthly_suites(Candidate(tables, panel, features, views, None, Corrections()), known, settings)
    is_open = pl.col("month") >= format_month(since.first_open_month)
    unordered = [counts.statements, counts.reasons, counts.coverage]
    return [
        since.own(panel.rows),
        since.open(features),
        panel.set_aside,
        companies_as_of(tables, panel),
        pl.DataFrame(counts.prices),
        *(suite.rows.filter(is_open) for suite in suites),
        *(rows.sort(pl.all()) for rows in unordered),
    ]


@pytest.mark.parametrize("seed", range(3))
def test_going_on_year_after_year_equals_building_it_all(seed):
    tables, settings = rough_market(seed), Settings.model_validate(SETTINGS[seed % 3])
    warm, earlier = warm_up(settings), {}
    for start in range(START + 12, START + MONTHS - warm - 18, 12):
        last_month = start + warm + 18
        if not earlier:
            products(tables, settings, start + warm + 6, first := Memory({}, 0, start, warm), first)
            earlier = first.kept
        memory = Memory(earlier, start, start + 12, warm)
        recent = tables | {
            name: tables[name].filter(month_known(name, settings) >= start)
            for name in ("prices", "statements")
        }
        going_on = products(recent, settings, last_month, memory, memory)
        for ours, whole in zip(
            going_on, products(tables, settings, last_month, Memory(), memory), strict=True
        ):
            assert_frame_equal(ours, whole, check_exact=True)
        earlier = memory.kept
    assert going_on[2]["reason"].n_unique() >= 7


@pytest.mark.parametrize("seed", range(3))
def test_no_later_row_changes_a_closed_label(seed):
    tables, settings = rough_market(seed), Settings.model_validate(SETTINGS[seed])
    final = build_panel(tables, settings, START + MONTHS - 1).rows
    for start in range(START + 12, START + MONTHS - 48, 18):
        then = build_panel(tables, settings, start + warm_up(settings) - 1).rows
        assert_frame_equal(
            *(rows.filter(pl.col("month") < start).select(OUTCOMES) for rows in (then, final)),
            check_exact=True,
        )


def test_a_share_count_from_before_the_start_bears_out_a_jump_in_assets():
    filings = quarterly(8, shares=[1e10] + [None] * 7, total_assets=[1e8] * 6 + [1e11] * 2)
    tables, settings, start = frames({"statements": filings, "prices": closes()}), Settings(), 2021 * 12
    build_panel(tables, settings, start + 6, first := Memory(next_start=start))
    for name in ("prices", "statements"):
        tables[name] = tables[name].filter(month_known(name, settings) >= start)
    assert (
        build_panel(tables, settings, start + 11, Memory(first.kept, start)).rows["total_assets"][-1] == 1e11
    )
