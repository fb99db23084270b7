"""What truly happens in the simulated market, as arrays of companies by months or by quarters.

A stock's monthly log return is the market's, plus its sector's, plus its volatility times (signal +
noise). All shocks are symmetric, so without a signal every stock has the same median return. The signal
has two parts, both made only of what has been filed: today's profitability, and the accruals of the
last several years, which act with a delay and so cannot be read from any one month.
"""

import numpy as np
from scipy.signal import fftconvolve, lfilter

from ...core.months import parse_month

LAST_MONTH = parse_month("2024-12")
WARM_UP = 24  # months with statements before the first price
HORIZON = 12
SECTORS = ("10", "15", "20", "25", "30", "35", "40", "45", "50", "55", "60")

_SECTOR_SHARES = (0.06, 0.06, 0.16, 0.14, 0.06, 0.16, 0.06, 0.18, 0.05, 0.03, 0.04)
_DELISTING_RATE = 0.0015  # a month
_PROFIT_PERSISTENCE = 0.95  # a quarter
_ACCRUAL_DELAY = 18  # months until a filing's accruals weigh most
_SIGNAL_STRENGTH = 0.04  # each part's standard deviation, in monthly volatilities


class World:
    def __init__(self, companies: int, months: int, random: np.random.Generator, signal: bool) -> None:
        self.companies, self.months = companies, WARM_UP + months
        self.first_month = LAST_MONTH - self.months + 1
        self._random = random
        self._live()
        self._report()
        self._trade(_SIGNAL_STRENGTH * signal)

    def last_day(self, step: np.ndarray) -> np.ndarray:
        """The last calendar day of each month, counted from `first_month`."""
        return (self.first_month + step + 1 - 12 * 1970).astype("datetime64[M]").astype("datetime64[D]") - 1

    def _live(self) -> None:
        random, step = self._random, np.arange(self.months)
        self.listed = random.integers(-96, self.months - 1, self.companies)
        self.listed[:3] = -96  # so that the smallest market has members too
        lifetime = random.geometric(_DELISTING_RATE, self.companies)
        self.delisted = np.maximum(self.listed, WARM_UP) + lifetime
        self.delisted[:3] = self.months
        self.alive = (step >= self.listed[:, None]) & (step <= self.delisted[:, None])
        self.sector = random.choice(len(SECTORS), self.companies, p=_SECTOR_SHARES)
        self.sector[:3] = 0

    def _report(self) -> None:
        random, shape = self._random, (self.companies, self.months // 3 + 1)
        year_end = np.where(random.random(self.companies) < 0.7, 11, random.integers(12, size=self.companies))
        first_end = (year_end - self.first_month) % 3
        self.quarter_end = first_end[:, None] + 3 * np.arange(shape[1])
        self.ends_year = (self.first_month + self.quarter_end) % 12 == year_end[:, None]

        late = (random.random(shape) < 0.01) * random.integers(10, 40, shape)
        lag = np.where(self.ends_year, random.integers(42, 53, shape), random.integers(33, 46, shape)) + late
        self.filed = np.busday_offset(self.last_day(self.quarter_end) + lag, 0, roll="backward")
        # A month's last week may hold its last close, so what is filed then moves prices a month later.
        self.known = (self.filed + 6).astype("datetime64[M]").astype(int) + 12 * 1970 - self.first_month

        self._profit_news = random.standard_normal(shape) * np.sqrt(1 - _PROFIT_PERSISTENCE**2)
        self._profit_news[:, 0] = random.standard_normal(self.companies)
        self.profitability = lfilter([1], [1, -_PROFIT_PERSISTENCE], self._profit_news)
        self.accruals = random.standard_normal(shape)

    def _trade(self, strength: float) -> None:
        random, shape = self._random, (self.companies, self.months)
        age = np.arange(self.months + HORIZON)
        delayed = age * np.exp(-age / _ACCRUAL_DELAY)
        parts = (
            (self._when_known(self._profit_news), _PROFIT_PERSISTENCE ** (age / 3)),
            (self._when_known(-self.accruals), delayed / np.sqrt((delayed**2).sum() / 3)),
        )
        signal = strength * sum(self._respond(news, weights) for news, weights in parts)
        outlook = strength * sum(
            self._respond(news, np.convolve(weights, np.ones(HORIZON), "valid")) for news, weights in parts
        )

        volatility = 0.08 * random.lognormal(0, 0.3, (self.companies, 1))
        own = random.standard_normal(shape)
        own[:, 1:] += np.asarray(signal)[:, :-1]
        self.market_return = market = random.normal(0.006, 0.04, self.months)
        sectors = random.normal(0, 0.015, (len(SECTORS), self.months))
        self.log_return = market + sectors[self.sector] + volatility * own
        self.index = 4000 * np.exp(np.cumsum(market) - market.sum())
        # Proportional to the expected rank of the next twelve months' return.
        self.best_score = outlook * volatility / np.sqrt(volatility**2 + np.mean(volatility**2))

    def _when_known(self, quarterly: np.ndarray) -> np.ndarray:
        monthly = np.zeros((self.companies, self.months + 1))
        np.add.at(monthly, (np.arange(self.companies)[:, None], self.known.clip(max=self.months)), quarterly)
        return monthly[:, :-1]

    def _respond(self, news: np.ndarray, weights_by_age: np.ndarray) -> np.ndarray:
        return fftconvolve(news, weights_by_age[None, : self.months], axes=1)[:, : self.months]
