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
    member = np.zeros((len(groups), end.shape[1]), bool)
    for group, columns in enumerate(groups):
        member[group, columns] = True

    random, shares = np.random.default_rng(0), np.zeros(len(groups))
    for _ in range(ORDERS // 2 if moving else 0):
        shuffled = random.permutation(moving)
        for order in (shuffled, shuffled[::-1]):
            switched = np.logical_or.accumulate(member[order])[:, None, :]
            stages = np.concatenate([start[None], np.where(switched, end, start)])
            shares[order] += np.diff(last_probability(model, state, stages))
    return shares / ORDERS


def last_probability(model: OnnxModel, state: np.ndarray, histories: np.ndarray) -> np.ndarray:
    """The probability at the end of each history, all entering with the same state."""
    states = np.repeat(state.reshape(1, -1), len(histories), axis=0)
    return model.run(histories, states).probability[:, -1].astype(float)
