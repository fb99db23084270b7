"""Reported values and their restatements, to look up as they were known in a month."""

import numpy as np
import polars as pl

from .periods import NONE


class Vintages:
    """Some columns of statement rows, by an integer key. The rows come in the order they became known."""

    def __init__(self, keys: np.ndarray, rows: pl.DataFrame, columns: tuple[str, ...]) -> None:
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        is_first, is_last = np.diff(keys, prepend=NONE) != 0, np.diff(keys, append=NONE) != 0
        # A blank keeps the key's earlier value. NaN in a key's first row stops the fill from another key.
        stop = pl.when(pl.lit(pl.Series(is_first))).then(np.nan)
        values = rows.select(columns)[order].select(
            pl.coalesce(name, stop).forward_fill() for name in columns
        )

        # Vintage 0 is all NaN, and comes before each key's first.
        self._values = pl.concat([values.clear(1), values]).to_numpy(order="c")
        self._known_in = np.append(0, rows["month"].to_numpy()[order])
        self._previous = np.append(0, np.where(is_first, 0, np.arange(len(keys))))
        self._latest = np.zeros(keys.max(initial=0) + 2, int)  # the last entry serves keys out of range
        self._latest[keys[is_last]] = np.flatnonzero(is_last) + 1

    def as_of(self, keys: np.ndarray, months: np.ndarray, columns: np.ndarray | None = None) -> np.ndarray:
        """Each key's row, or its value in `columns`. NaN where nothing was known, as for a negative key."""
        found = self._latest[keys.clip(NONE, len(self._latest) - 1)]
        too_new = np.flatnonzero(self._known_in[found] > months)
        while too_new.size:
            found[too_new] = self._previous[found[too_new]]
            too_new = too_new[self._known_in[found[too_new]] > months[too_new]]
        return self._values.take(found, axis=0) if columns is None else self._values[found, columns]
