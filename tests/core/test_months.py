from datetime import date

import polars as pl
import pytest

from steelyard.core import months
from steelyard.core.errors import SteelyardError


@pytest.mark.parametrize("text", ["1999-12", "2000-01", "2024-02"])
def test_months_convert_both_ways(text):
    month = months.parse_month(text)
    assert months.format_month(month) == text
    assert pl.select(months.month_text(pl.lit(month))).item() == text
    assert pl.select(months.month_number(pl.lit(text))).item() == month
    assert pl.select(months.month_of(pl.lit(months.first_day(month)))).item() == month


@pytest.mark.parametrize("text", ["2024-13", "2024-2", "2024-02-01", "February", "", "0000-01", "9999-12"])
def test_other_text_is_no_month(text):
    with pytest.raises(SteelyardError, match="YYYY-MM"):
        months.parse_month(text)


@pytest.mark.parametrize(
    "day",
    [
        pytest.param(date(2024, 2, 29), id="a leap day"),
        pytest.param(date(2021, 7, 30), id="before a weekend"),
        pytest.param(date(2024, 3, 28), id="before Good Friday"),
        pytest.param(date(2021, 5, 28), id="before Memorial Day"),
        pytest.param(date(2021, 12, 31), id="open although New Year's Day is a Saturday"),
        pytest.param(date(2012, 10, 31), id="after Hurricane Sandy"),
    ],
)
def test_last_trading_day(day):
    assert pl.select(months.last_trading_day(months.month_of(pl.lit(day)))).item() == day
