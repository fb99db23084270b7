"""The definitions worked out one company and one month at a time, in plain Python.

It imports nothing from Steelyard. Tables are lists of dicts and must be clean: nothing is set aside here.
"""

import calendar
import math
import statistics
from datetime import date, timedelta

FLOWS = "revenue cost_of_revenue sga_expense operating_income net_income operating_cash_flow capex".split()  # noqa: SIM905
BALANCES = (  # noqa: SIM905
    "cash receivables inventory current_assets ppe_net intangibles total_assets payables short_term_debt "
    "current_liabilities long_term_debt total_liabilities equity"
).split()
ITEMS = FLOWS + BALANCES
GROWING = [i for i in ITEMS if i not in ("operating_income", "net_income", "operating_cash_flow", "equity")]
# The only month-end weekdays on which the NYSE was closed from 2014 to 2025.
CLOSED = {date(2018, 3, 30), date(2021, 5, 31), date(2024, 3, 29)}


def month(day):
    return 12 * day.year + day.month - 1


def last_trading_day(t):
    year, number = t // 12, t % 12 + 1
    day = date(year, number, calendar.monthrange(year, number)[1])
    while day.weekday() > 4 or day in CLOSED:
        day -= timedelta(1)
    return day


def months_before(day, k):
    return day - timedelta(round(k * 365.25 / 12))


def near(a, b):
    return abs((a - b).days) <= 14


def is_dated(row):
    return row.get("filed") is not None and row["filed"] >= row["period_end"]


def public_on(row):
    """The filing date, or else the day before the last close of the third month after the period."""
    return row["filed"] if is_dated(row) else last_trading_day(month(row["period_end"]) + 3) - timedelta(1)


class Filings:
    """One company's statements as known in month `t`."""

    def __init__(self, rows, t):
        self.rows = sorted((row for row in rows if public_on(row) < last_trading_day(t)), key=public_on)
        self.fresh = [row for row in self.rows if t - month(row["period_end"]) <= 18]
        with_assets = [row["period_end"] for row in self.fresh if row.get("total_assets") is not None]
        with_any = [row["period_end"] for row in self.fresh if any(row.get(i) is not None for i in ITEMS)]
        self.latest = max(with_assets or with_any, default=None)

    def reported(self, item, end, span=None):
        for row in reversed(self.rows):
            matches = near(row["period_end"], end) and span in (None, row.get("period_months", 3))
            if matches and row.get(item) is not None:
                return row[item]
        return None

    def four_quarters(self, item, end):
        """Add and subtract whatever spans are reported, until they cover the twelve months to `end`."""
        since = {0: 0.0}  # months before `end` -> the flow from then to `end`
        spans = [
            (back, back + span, value)
            for back in range(0, 24, 3)
            for span in (3, 6, 9, 12)
            if (value := self.reported(item, months_before(end, back), span)) is not None
        ]
        for _ in spans:
            for later, earlier, value in spans:
                if later in since:
                    since.setdefault(earlier, since[later] + value)
                elif earlier in since:
                    since[later] = since[earlier] - value
        return since.get(12)

    def item(self, item, end):
        if end is None:
            return None
        if item in BALANCES:
            return self.reported(item, end)
        if (year := self.reported(item, end, 12)) is not None:
            return year
        for span in (9, 6, 3):
            to_date = self.reported(item, end, span)
            prior_year = self.reported(item, months_before(end, span), 12)
            prior_to_date = self.reported(item, months_before(end, 12), span)
            if None not in (to_date, prior_year, prior_to_date):
                return to_date + prior_year - prior_to_date
        return self.four_quarters(item, end)


class Company:
    def __init__(self, company_id, tables):
        def own(name):
            return [row for row in tables.get(name, []) if row["company_id"] == company_id]

        self.statements = own("statements")
        self.facts = sorted(own("companies"), key=lambda row: row.get("valid_from") or date.min)
        self.prices = sorted(own("prices"), key=lambda row: row["date"])
        self.closes = {month(row["date"]): row for row in self.prices if row.get("close") is not None}

    def splits(self, after, through):
        return math.prod(row.get("split_ratio") or 1 for row in self.prices if after < row["date"] <= through)

    def price_change(self, start, end):
        return end["close"] * self.splits(start["date"], end["date"]) / start["close"] - 1

    def market_cap(self, t, filings):
        price = self.closes[t]
        counts = [
            (
                row["period_end"],
                row["filed"] if is_dated(row) else row["period_end"],
                row["shares_outstanding"],
            )
            for row in filings.fresh
            if row.get("shares_outstanding")
        ]
        counts = [max(counts)[1:]] if counts else []
        counts += [
            (row["date"], row["shares_outstanding"])
            for row in self.prices
            if row.get("shares_outstanding") and 0 <= t - month(row["date"]) <= 18
        ]
        if not counts:
            return None
        counted_on, shares = max(counts)
        return price["close"] * shares * self.splits(counted_on, price["date"])

    def fact(self, name, t):
        valid = [row for row in self.facts if (row.get("valid_from") or date.min) <= last_trading_day(t)]
        return next((row[name] for row in reversed(valid) if row.get(name) is not None), None)

    def is_eligible(self, t):
        sector, sic = self.fact("sector", t), self.fact("sic", t)
        financial = sector in ("Financials", "40") if sector else sic is not None and 6000 <= sic <= 6999
        listed = month(self.fact("listed", t)) if self.fact("listed", t) else min(self.closes)
        return (
            self.fact("country", t) in (None, "US")
            and self.fact("exchange", t) in (None, "NYSE", "NASDAQ", "AMEX")
            and not financial
            and t - listed >= 36
        )

    def forward_return(self, t, final):
        last_priced = max(m for m in self.closes if m <= final)
        delisted = final - last_priced >= 3 or any(row.get("delisting_return") for row in self.prices)
        if t + 12 > final or (t + 12 > last_priced and not delisted):
            return None
        later = [
            row
            for row in self.prices
            if self.closes[t]["date"] < row["date"] and month(row["date"]) <= t + 12
        ]
        growth, previous = 1, self.closes[t]
        for row in later:
            if row.get("total_return") is not None:
                growth *= 1 + row["total_return"]
            elif row.get("close") is not None:
                growth *= 1 + self.price_change(previous, row)
            previous = row if row.get("close") is not None else previous
        for row in [self.closes[t], *later]:
            growth *= 1 + (row.get("delisting_return") or 0)
        return growth - 1


def panel(tables):
    """{(company_id, month): row} for every priced month."""
    final_day = max(row["date"] for row in tables["prices"])
    final = month(final_day) - (final_day < last_trading_day(month(final_day)))
    index = sorted((row["date"], row["level"]) for row in tables.get("index", []))
    rows = {}
    for company_id in sorted({row["company_id"] for row in tables["prices"]}):
        company = Company(company_id, tables)
        for t in (t for t in company.closes if t <= final):
            filings = Filings(company.statements, t)
            cap = company.market_cap(t, filings)
            level = next((level for day, level in reversed(index) if month(day) <= t), 1073.87)
            year_earlier = filings.latest and months_before(filings.latest, 12)
            rows[company_id, t] = {
                "market_cap": cap,
                "in_universe": company.is_eligible(t)
                and filings.latest is not None
                and cap is not None
                and cap * 1073.87 / level >= 100e6,
                "forward_return": company.forward_return(t, final),
                "label": None,
                **{item: filings.item(item, filings.latest) for item in ITEMS},
                "year_earlier": {item: filings.item(item, year_earlier) for item in GROWING},
                "price_change": {
                    k: company.price_change(company.closes[t - k], company.closes[t])
                    for k in (1, 3, 6, 9)
                    if t - k in company.closes
                },
            }
    for t, members in _members_by_month(rows).items():
        returns = [row["forward_return"] for row in members.values() if row["forward_return"] is not None]
        for (_, row_month), row in rows.items():
            if returns and row_month == t and row["forward_return"] is not None:
                row["label"] = int(row["forward_return"] > statistics.median(returns))
    return rows


def features(rows):
    """{(company_id, month): the 88 features} for the universe."""
    result, missing_for = {}, {}
    for t, members in _members_by_month(rows).items():
        for company_id, row in members.items():
            result[company_id, t] = filled = {}
            for name, value in _unfilled(row, members.values()).items():
                gap = missing_for[company_id, t, name] = (
                    0 if value is not None else missing_for.get((company_id, t - 1, name), 0) + 1
                )
                before = result.get((company_id, t - 1), {}).get(name, 0.0)
                filled[name] = value if gap == 0 else before if gap <= 12 else 0.0
                filled[f"{name}_missing"] = int(value is None)
    return result


def _members_by_month(rows):
    months = {}
    for (company_id, t), row in rows.items():
        if row["in_universe"]:
            months.setdefault(t, {})[company_id] = row
    return dict(sorted(months.items()))


def _ratio(a, b):
    return a / b if a is not None and b else None


def _percentile(value, values):
    if value is None:
        return None
    values = [other for other in values if other is not None]
    tied = sum(math.isclose(other, value, abs_tol=1e-12) for other in values)
    below = sum(other < value and not math.isclose(other, value, abs_tol=1e-12) for other in values)
    return (below + (tied + 1) / 2 - 0.5) / len(values)


def _unfilled(row, members):
    values = {}
    for k in (1, 3, 6, 9):
        changes = [member["price_change"].get(k) for member in members]
        values[f"momentum_{k}m"] = _percentile(row["price_change"].get(k), changes)
    for name, item in (("book_to_market", "equity"), ("earnings_yield", "net_income")):
        values[name] = _ratio(row[item], row["market_cap"])
        ratios = [_ratio(member[item], member["market_cap"]) for member in members]
        values[f"{name}_rank"] = _percentile(values[name], ratios)
    norm = math.hypot(*(row[item] for item in ITEMS if row[item] is not None))
    values |= {f"{item}_norm": _ratio(row[item], norm) for item in ITEMS}
    for item in GROWING:
        now, then = row[item] or 0, row["year_earlier"][item] or 0
        values[f"{item}_yoy"] = math.log(now / then) if now > 0 and then > 0 else None
    return values
