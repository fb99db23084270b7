"""The model's state at the end of each company's history."""

import numpy as np
import polars as pl

from ..core.bundle import OnnxModel

_ROWS_AT_ONCE = 20_000


def initial_states(model: OnnxModel, companies: pl.DataFrame) -> pl.DataFrame:
    return companies.with_columns(state=pl.Series(model.initial_state(companies.height)))


def replay(model: OnnxModel, history: pl.DataFrame, states: pl.DataFrame) -> pl.DataFrame:
    """Move `states` (company_id, state) on through `history`: company_id and the features, in time order."""
    position = pl.col("company_id").replace_strict(
        states["company_id"], range(states.height), return_dtype=pl.Int64
    )
    company = history.select(position).to_series().to_numpy()
    values = history.drop("company_id").cast(pl.Float32).to_numpy(order="c")
    by_company = np.argsort(company, kind="stable")
    lengths = np.bincount(company, minlength=states.height)
    cursor = np.cumsum(lengths) - lengths
    state = states["state"].to_numpy().copy()

    # A batch has one length, so run each history as blocks whose lengths are the bits of its own.
    for bit in range(int(lengths.max(initial=0)).bit_length()):
        block = 2**bit
        companies = np.flatnonzero(lengths & block)
        for start in range(0, len(companies), batch_size := max(1, _ROWS_AT_ONCE // block)):
            batch = companies[start : start + batch_size]
            rows = by_company[cursor[batch, None] + np.arange(block)]
            state[batch] = model.run(values[rows], state[batch]).next_state
        cursor[companies] += block
    return states.with_columns(state=pl.Series(state))
