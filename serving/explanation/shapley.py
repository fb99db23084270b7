"""Shapley values of a model's probability, from its inputs and outputs alone."""

import numpy as np

from ...core.bundle import OnnxModel

ORDERS = 32
_FLAG = "_missing"


def feature_groups(names: list[str]) -> dict[str, list[int]]:
    """The columns that move together: a number with its missing flag, or a category's columns with theirs."""
    measured = {name.removesuffix(_FLAG) for name in names if name.endswith(_FLAG)}
    categories = sorted(measured - set(names), key=len, reverse=True)
    groups: dict[str, list[int]] = {}
    for column, name in enumerate(names):
        own = name if name in measured else name.removesuffix(_FLAG)
        if own not in measured:
            own = next((category for category in categories if name.startswith(f"{category}_")), name)
        groups.setdefault(own, []).append(column)
    return groups


def shapley_values(
    model: OnnxModel, state: np.ndarray, start: np.ndarray, end: np.ndarray, groups: list[list[int]]
) -> np.ndarray:
    """Each group's share of the probability's move as the features go from `start` to `end`.

    Both are (time, feature) and enter with the same `state`. The groups switch one at a time, in random
    orders and their reverses, and each is given its mean step. The shares add up to the whole move.
    """
    moving = [group for group, columns in enumerate(groups) if (start != end)[:, columns].any()]
    turns = np.random.default_rng(0).random((ORDERS // 2, len(moving))).argsort(axis=1)
    turns = np.concatenate([turns, len(moving) - 1 - turns])
    turn_of_column = np.zeros((ORDERS, end.shape[1]), int)
    for position, group in enumerate(moving):
        turn_of_column[:, groups[group]] = turns[:, [position]]

    switched = turn_of_column[:, None, :] < np.arange(len(moving) + 1)[:, None]  # order, stage, column
    paths = np.where(switched[:, :, None, :], end, start).reshape(-1, *end.shape)
    steps = np.diff(last_probability(model, state, paths).reshape(ORDERS, -1), axis=1)
    shares = np.zeros(len(groups))
    shares[moving] = np.take_along_axis(steps, turns, axis=1).mean(axis=0)
    return shares


def last_probability(model: OnnxModel, state: np.ndarray, histories: np.ndarray) -> np.ndarray:
    """The probability at the end of each history, all entering with the same state."""
    states = np.repeat(state.reshape(1, -1), len(histories), axis=0)
    return model.run(histories, states).probability[:, -1].astype(float)
