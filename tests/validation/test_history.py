import numpy as np
import polars as pl
import pytest
from scipy.stats import ks_2samp

from steelyard.feature_repo.catalogue import Feature, View
from steelyard.validation.history import changes_since, drift

JANUARY = 2020 * 12


def features(*rows, columns=("x", "y"), enum=False):
    frame = pl.DataFrame(rows, ["company_id", "month", *columns], orient="row")
    frame = frame.with_columns(pl.col("month") + JANUARY)
    return frame.cast({"company_id": pl.Enum(frame["company_id"].unique().sort())}) if enum else frame


OLD = features(("A", 0, 1.0, 1.0), ("A", 1, 2.0, 2.0), ("B", 0, 3.0, 3.0), ("B", 1, 4.0, 4.0))


def test_a_new_month_changes_no_history():
    new = features(
        *OLD.with_columns(pl.col("month") - JANUARY).reverse().rows(), ("A", 2, 9.0, 9.0), enum=True
    )
    changes = changes_since(OLD, new, JANUARY + 2)
    assert changes.sentence == "No history changed since the last release, in 4 company-months compared."


def test_changed_added_and_removed_rows_are_counted():
    new = features(("A", 0, 1.0, 1.0), ("A", 1, 2.5, 2.5), ("B", 1, 4.0, 0.0), ("C", 1, 0.0, 0.0), enum=True)
    changes = changes_since(OLD, new, JANUARY + 1)
    assert changes.by_feature == {"y": 2, "x": 1}
    assert changes.by_year == [{"year": 2020, "changed": 2, "added": 1, "removed": 1}]
    assert changes.sentence == (
        "Since the last release, 2 of 4 company-months changed, 1 were added and 1 removed, "
        "the earliest in 2020-01."
    )


def test_withdrawn_months_and_other_columns_are_mentioned():
    new = features(("A", 0, 1.0), ("B", 0, 3.0), columns=["x"], enum=True)
    assert changes_since(OLD, new, JANUARY).sentence.endswith(
        "compared; the months after 2020-01, up to 2020-02, are withdrawn; "
        "1 feature is in only one of the two."
    )


def test_the_first_release_has_nothing_to_compare():
    assert "first release" in changes_since(None, OLD, JANUARY + 1).sentence


def test_drift_is_the_kolmogorov_smirnov_distance():
    random = np.random.default_rng(0)
    month = np.repeat(np.arange(5), 400)
    rows = pl.DataFrame(
        {"month": month, "steady": random.normal(size=2000).round(1), "moved": random.normal(month == 4)}
    )
    view = View("v", "", tuple(Feature(name, pl.col(name)) for name in ("steady", "moved")))
    records = drift(rows, [view], last_month=4)
    assert [(record["feature"], record["notable"]) for record in records] == [
        ("moved", True),
        ("steady", False),
    ]
    for record in records:
        values = rows[record["feature"]].to_numpy()
        assert record["distance"] == pytest.approx(ks_2samp(values[month == 4], values[month < 4]).statistic)
