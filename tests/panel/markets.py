"""Seeded tiny markets, as lists of dicts, with the irregularities of real ones."""

import math
import random
from datetime import date, timedelta

from .oracle import BALANCES, FLOWS, ITEMS, last_trading_day, month

START = month(date(2017, 1, 1))
# How a company reports: the span of each row filed for its first to fourth quarter.
STYLES = {
    "quarters": ([3], [3], [3], [3]),
    "year_to_date": ([3], [6], [9], [12]),
    "quarters_and_year": ([3], [3], [3], [12]),
    "both": ([3], [3, 6], [3, 9], [3, 12]),
    "annual": ([], [], [], [12]),
}


def market(seed, companies=6, months=60, prices="monthly", style=None, items=ITEMS, dirty=False):
    """With `dirty`, some values are also off by 1,000 times, negative or spiked."""
    rng = random.Random(seed)
    days = _trading_days(months, prices)
    tables = {"companies": [], "statements": [], "prices": []}
    for number in range(companies):
        company_id = f"C{number}"
        price_rows = _prices(rng, company_id, days, stays=number < 2)
        reporting = style or rng.choice(list(STYLES))
        tables["prices"] += price_rows
        tables["statements"] += _statements(rng, company_id, months, STYLES[reporting], items, price_rows)
        tables["companies"] += _facts(rng, company_id, ordinary=number < 3)
    tables["index"] = [
        {"date": _month_end(t), "level": rng.uniform(1500, 2500)} for t in range(START, START + months)
    ]
    if dirty:
        for row in tables["statements"] + tables["prices"]:
            values = [name for name in (*ITEMS, "shares_outstanding", "close") if row.get(name)]
            if values and rng.random() < 0.08:
                factor = rng.choice([1e3, 1e-3, 1e6, 30, -1])
                spoiled = rng.choice([values, values[:-1], values[-1:], [rng.choice(values)]])
                row.update({name: row[name] * factor for name in spoiled})
    return tables


def _month_end(t):
    return date((t + 1) // 12, (t + 1) % 12 + 1, 1) - timedelta(1)


def _trading_days(months, frequency):
    ends = [last_trading_day(t) for t in range(START, START + months)]
    if frequency == "monthly":
        return ends
    days = (date(2017, 1, 2) + timedelta(n) for n in range((ends[-1] - date(2017, 1, 1)).days))
    weekdays = (4,) if frequency == "weekly" else range(5)
    return [day for day in days if day.weekday() in weekdays and day <= last_trading_day(month(day))]


def _facts(rng, company_id, ordinary):
    first = {"company_id": company_id, "exchange": "NYSE", "country": "US", "listed": date(2010, 5, 3)}
    if ordinary:
        return [first]
    first |= rng.choice(
        [{"listed": None}, {"exchange": None}, {"sic": 6021, "sector": "Energy"}, {"sic": 2834}]
    )
    change = rng.choice([{"exchange": "OTC"}, {"country": "CA"}, {"sic": 6021}, {"sector": "Financials"}])
    changed = date(2019, 1, 1) + timedelta(rng.randrange(500))
    later = {"company_id": company_id, "valid_from": changed} | change
    return [first, later, first | {"valid_from": changed + timedelta(90)}]


def _prices(rng, company_id, days, stays):
    volatility = 0.06 * math.sqrt((days[-1] - days[0]).days / len(days) / 30)
    first, last = (0, len(days)) if stays else (rng.randrange(len(days) // 4), rng.randrange(len(days) * 3))
    gap = None if stays else START + rng.randrange(10, 50)
    has_returns, close, rows = rng.random() < 0.5, rng.uniform(20, 80), []
    for day in days[first : max(last, len(days) // 2)]:
        if month(day) == gap:
            continue
        # No split comes before the first filings, which have no earlier count to place them by.
        splits = month(day) > START + 18 and rng.random() < 1.5 / len(days)
        change, ratio = math.exp(rng.gauss(0, volatility)), rng.choice([2, 3, 7, 0.1]) if splits else None
        close *= change / (ratio or 1)
        total_return = change * 1.0005 - 1 if has_returns else None
        rows.append(
            {
                "company_id": company_id,
                "date": day,
                "close": close,
                "split_ratio": ratio,
                "total_return": total_return,
            }
        )
    if rows[-1]["date"] < days[-1] and rng.random() < 0.6:
        rows[-1]["delisting_return"] = rng.uniform(-1, 0.2)
    return rows


def _statements(rng, company_id, months, spans, items, prices):
    size = math.exp(rng.uniform(19, 23))
    shares, in_weeks, dated = size / 50, rng.random() < 0.4, rng.random() < 0.8
    first = START - rng.randrange(12, 24)
    last = START + months if rng.random() < 0.8 else START + 25
    new_year_at = rng.choice([None, None, 13, 14])  # the quarter with which a changed fiscal year starts
    quarters, rows, of_year = [], [], 0
    for number, t in enumerate(range(first, last, 3)):
        of_year = 0 if number == new_year_at else of_year
        end = _month_end(t)
        if in_weeks:  # the nearest Saturday
            end += timedelta((5 - end.weekday() + 3) % 7 - 3)
        quarters.append(
            {flow: size * rng.uniform(-0.01 if "income" in flow else 0.05, 0.1) for flow in FLOWS}
        )
        balances = {name: size * rng.uniform(0.05, 0.3) for name in BALANCES}
        balances["total_assets"] = size * rng.uniform(0.9, 1.1)
        balances["total_liabilities"] = balances["total_assets"] - balances["equity"]
        shares *= rng.uniform(0.98, 1.02)
        filed = end + timedelta(rng.randrange(20, 130 if rng.random() < 0.1 else 70))
        splits = math.prod(
            row["split_ratio"] or 1 for row in prices if row["date"] <= (filed if dated else end)
        )
        for span in spans[of_year]:
            values = {flow: sum(q[flow] for q in quarters[-span // 3 :]) for flow in FLOWS} | balances
            key = {"company_id": company_id, "period_end": end, "period_months": span}
            given = {item: values[item] for item in items if rng.random() > 0.04}
            rows.append(
                key | given | {"filed": filed if dated else None, "shares_outstanding": shares * splits}
            )
            # Restating one of two overlapping spans would leave more than one right answer.
            if dated and spans != STYLES["both"] and rng.random() < 0.2:
                restated = {item: values[item] * 1.01 for item in items if rng.random() < 0.5}
                rows.append(key | restated | {"filed": filed + timedelta(rng.randrange(1, 400))})
        of_year = (of_year + 1) % 4
    return rows
