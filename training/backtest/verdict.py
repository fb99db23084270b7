"""A backtest's tables in a few plain sentences."""

from dataclasses import dataclass
from typing import Any

from .names import LEARNED, MAIN, TITLES, UNIVERSE
from .portfolio import Trading
from .statistics import Tables

STRONG_TILT = 0.3  # rank correlation with low volatility

Row = dict[str, Any]


@dataclass(frozen=True)
class Verdict:
    tone: str  # good, warn or bad
    headline: str
    findings: list[str]


def verdict_of(tables: Tables, trading: Trading) -> Verdict:
    summary, gaps, portfolios, volatility = (
        tables[name].rows_by_key("model", named=True, unique=True)
        for name in ("summary", "gaps", "portfolios", "volatility")
    )
    ranked = sorted(gaps, key=lambda model: -summary[model]["rank_ic"])
    if not ranked:
        return Verdict("warn", "There is too little variety in the scores or the returns to judge.", [])
    rival, worked = ranked[0], _sign(summary[MAIN], "rank_ic")
    lead = _sign(gaps[rival], "gap")
    winner = MAIN if summary[MAIN]["rank_ic"] > summary[rival]["rank_ic"] else rival
    # The LSTM must clear every baseline, not only the one with the highest mean.
    clear_of_all = all(_sign(gap, "gap") == 1 for gap in gaps.values())

    own, universe = portfolios[MAIN], portfolios[UNIVERSE]
    findings = [
        f"The LSTM's mean rank IC was {_with_interval(summary[MAIN], 'rank_ic', '{:.3f}')}.",
        f"The highest rank IC was that of {_in_prose(winner)}: {summary[winner]['rank_ic']:.3f}.",
        *(
            f"Against {_in_prose(model)} ({summary[model]['rank_ic']:.3f}) the gap was "
            f"{_with_interval(gaps[model], 'gap', '{:+.3f}')}{_NOISE[_sign(gaps[model], 'gap')]}."
            for model in ranked
            if model == rival or model in LEARNED
        ),
        f"After costs the LSTM's top {trading.top} earned {own['yearly_return']:.1%} a year and the "
        f"equal-weighted universe {universe['yearly_return']:.1%}. The mean yearly difference was "
        f"{_with_interval(own, 'excess', '{:+.1%}')}{_NOISE[_sign(own, 'excess')]}.",
    ]
    if ((tilt := volatility[MAIN]["correlation_with_low_volatility"]) or 0) > STRONG_TILT:
        findings.append(
            f"Its scores lean toward calm stocks (correlation {tilt:.2f}), which can beat the median more "
            "often without earning more. Trust the returns above the hit rate."
        )
    if worked is None:
        return Verdict("warn", "The test is too short to tell skill from luck.", findings)
    if clear_of_all:
        standing = "It beat every baseline by more than noise."
    elif lead == -1:
        standing = f"It lost to {_in_prose(rival)} by more than noise."
    else:
        standing = "It has not been shown to beat the baselines."
    tone = "bad" if -1 in (worked, lead) else "good" if worked == 1 and clear_of_all else "warn"
    return Verdict(tone, f"{_WORKED[worked]} {standing}", findings)


_WORKED = {
    1: "The LSTM ranked stocks better than chance.",
    0: "The LSTM's ranking cannot be told from chance.",
    -1: "The LSTM ranked stocks worse than chance.",
}
_NOISE = {1: ": more than noise", -1: ": more than noise", 0: ": within noise", None: ""}


def _sign(row: Row, name: str) -> int | None:
    """1 or -1 if the whole interval is on that side of zero; None if there is no interval."""
    low, high = row[f"{name}_low"], row[f"{name}_high"]
    return None if low is None else (low > 0) - (high < 0)


def _with_interval(row: Row, name: str, style: str) -> str:
    if row[f"{name}_low"] is None:
        return style.format(row[name])
    return f"{style} (95% interval {style} to {style})".format(
        row[name], row[f"{name}_low"], row[f"{name}_high"]
    )


def _in_prose(model: str) -> str:
    return "the LSTM" if model == MAIN else TITLES[model].lower()
