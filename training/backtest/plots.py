"""The report's plots, each an SVG image as a `data:` address. No text of the user's is drawn."""

import base64
import io
from collections.abc import Callable

import numpy as np
import polars as pl
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, PercentFormatter

from .names import LEARNED, MAIN, MODELS, PROBABILITIES, TITLES, UNIVERSE
from .statistics import Tables

_PALETTE = "#1f5fa8", "#e08a00", "#009e73", "#cc79a7", "#8a6d3b", "#56b4e9", "#1c2430"
_COLOURS = dict(zip((*MODELS, UNIVERSE), _PALETTE, strict=True))
_GREY = "#5b6675"
_WIDE, _HALF = (10, 3.2), (4.9, 3.4)
_STYLE = {
    "svg.hashsalt": "steelyard",  # the same numbers give the same file
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8ecf0",
    "legend.frameon": False,
}


def plots_of(tables: Tables) -> dict[str, str]:
    plots = {
        "rank_ic": _image(_rank_ic, tables["summary"], (10, 2.4)),
        "monthly_ic": _image(_monthly_ic, tables["monthly_ic"], _WIDE),
        "deciles": _image(_deciles, tables["deciles"], _HALF),
        "calibration": _image(_calibration, tables["calibration"], _HALF),
        "growth": _image(_growth, tables["portfolio_months"], _WIDE),
        "drawdown": _image(_drawdown, tables["portfolio_months"], (10, 2.2)),
    }
    return plots | ({"trials": _image(_trials, tables["trials"], _WIDE)} if tables["trials"].height else {})


def _image(draw: Callable[[Axes, pl.DataFrame], None], table: pl.DataFrame, size: tuple[float, float]) -> str:
    with rc_context(_STYLE):  # type: ignore[arg-type]
        figure = Figure(size, layout="constrained")
        draw(axes := figure.subplots(), table)
        if axes.get_legend_handles_labels()[0]:
            figure.legend(
                loc="outside upper center",
                ncols=4 if size[0] > _HALF[0] else 2,
                columnspacing=1,
                handlelength=1.4,
            )
        figure.savefig(svg := io.BytesIO(), format="svg", metadata=dict.fromkeys(("Date", "Creator", "Type")))
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _rank_ic(axes: Axes, summary: pl.DataFrame) -> None:
    for place, row in enumerate(summary.iter_rows(named=True)):
        colour = _COLOURS[row["model"]]
        axes.plot([row["rank_ic_low"], row["rank_ic_high"]], [place, place], color=colour, linewidth=2)
        axes.plot([row["rank_ic"]], [place], "o", color=colour, markersize=7)
    axes.axvline(0, color=_GREY, linewidth=1)
    axes.set_yticks(range(summary.height), [TITLES[model] for model in summary["model"]])
    axes.set(xlabel="Mean monthly rank IC, with its 95% interval", ylim=(summary.height - 0.5, -0.5))


def _lines(axes: Axes, table: pl.DataFrame, column: str, models: tuple[str, ...], later: int = 0) -> None:
    """Over time, each value `later` months after its row's month."""
    for model in models:
        rows = table.filter(model=model)
        months = np.array(rows["month"].to_list(), "datetime64[M]") + later
        style = {"linewidth": 2 if model == MAIN else 1.1, "marker": "o" if rows.height == 1 else ""}
        axes.plot(months, rows[column], color=_COLOURS[model], label=TITLES[model], **style)  # type: ignore[arg-type]
    axes.xaxis.set_major_locator(locator := AutoDateLocator())
    axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))


def _monthly_ic(axes: Axes, ics: pl.DataFrame) -> None:
    _lines(axes, ics, "rank_ic", PROBABILITIES)
    axes.axhline(0, color=_GREY, linewidth=1)
    axes.set_ylabel("Rank IC of the month's scores")


def _growth(axes: Axes, months: pl.DataFrame) -> None:
    _lines(axes, months, "value", (*PROBABILITIES, UNIVERSE), later=1)
    axes.set(yscale="log", ylabel="Value of $1, after costs")
    low, high = axes.get_ylim()
    axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)) if high > 8 * low else MaxNLocator(6))
    axes.yaxis.set_major_formatter("{x:g}")
    axes.yaxis.set_minor_formatter(NullFormatter())


def _drawdown(axes: Axes, months: pl.DataFrame) -> None:
    _lines(axes, months, "drawdown", (MAIN, UNIVERSE), later=1)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_ylabel("Below the last peak")


def _deciles(axes: Axes, deciles: pl.DataFrame) -> None:
    main = deciles.filter(model=MAIN)
    axes.bar(main["decile"], main["over_universe"], color=_COLOURS[MAIN], label=TITLES[MAIN])
    for model in (*LEARNED, "low_volatility"):
        rows = deciles.filter(model=model)
        axes.plot(rows["decile"], rows["over_universe"], ".-", color=_COLOURS[model], label=TITLES[model])
    axes.axhline(0, color=_GREY, linewidth=1)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set(
        xticks=range(1, 11),
        xlabel="Decile of the score (10 is best)",
        ylabel="Mean return over the universe's",
    )


def _calibration(axes: Axes, groups: pl.DataFrame) -> None:
    for model in PROBABILITIES:
        rows = groups.filter(model=model)
        axes.plot(rows["predicted"], rows["observed"], ".-", color=_COLOURS[model], label=TITLES[model])
    axes.axline((0.5, 0.5), slope=1, color=_GREY, linewidth=1, linestyle="--")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(6))
        axis.set_major_formatter(PercentFormatter(1))
    axes.set(xlabel="Probability given", ylabel="Share that beat the median")


def _trials(axes: Axes, trials: pl.DataFrame) -> None:
    """Each year's trials from left to right, with the best so far as a line."""
    ic = pl.col("validation_rank_ic")
    trials = trials.with_columns(
        at=pl.col("year") - 0.4 + 0.8 * (pl.col("trial") - 0.5) / pl.col("trial").max()
    )
    for pruned, colour, label in (
        (False, _COLOURS[MAIN], "Trial run to its end"),
        (True, "#aab3bf", "Pruned"),
    ):
        rows = trials.filter(pruned=pruned)
        axes.plot(rows["at"], rows["validation_rank_ic"], ".", color=colour, label=label)
    for number, year in enumerate(trials.partition_by("year")):
        best = year.select(ic.cum_max()).to_series()
        axes.step(
            year["at"], best, where="post", color=_COLOURS["logistic"], label="" if number else "Best so far"
        )
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    axes.ticklabel_format(axis="x", useOffset=False)
    axes.set(xlabel="The year's search, trial by trial", ylabel="Rank IC on its validation months")
