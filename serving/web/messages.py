"""What the API takes and returns."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import BaseModel, Field

from ...feature_repo.online import LATEST
from ..directory import Status

MAX_COMPANIES = 10_000
MONTH_PATTERN = rf"^({LATEST}|(1[89]|2[01])[0-9]{{2}}-(0[1-9]|1[0-2]))$"


class Batch(BaseModel, extra="forbid"):
    companies: list[Annotated[str, Field(min_length=1)]] = Field(
        max_length=MAX_COMPANIES, description="Ids or tickers"
    )
    month: str = Field(LATEST, pattern=MONTH_PATTERN)


@dataclass
class Problem:
    status: str
    detail: str
    month: str | None = None
    company_id: str | None = None
    simulated: bool | None = None


@dataclass
class Published:
    month: str
    release: str
    simulated: bool


@dataclass
class Scored(Published):
    """`current` is false for an earlier month, and until the newest release and model have been scored."""

    model: str
    current: bool
    ranked: int


@dataclass
class CompanyFeatures(Published):
    company_id: str
    ticker: str | None
    name: str | None
    features: dict[str, float]


@dataclass
class RankingRow:
    company_id: str
    ticker: str | None
    name: str | None
    sector: str | None
    probability: float
    expected_excess_return: float
    rank: int
    previous_rank: int | None


@dataclass
class CompanyScore(RankingRow, Scored):
    pass


@dataclass
class Rankings(Scored):
    previous_month: str | None
    total: int
    companies: list[RankingRow]


@dataclass
class Result:
    """Its numbers are null unless `status` is `ok`; `detail` then says why."""

    asked: str
    status: Status
    company_id: str | None
    detail: str | None


@dataclass
class FeaturesResult(Result):
    values: list[float] | None


@dataclass
class ScoreResult(Result):
    probability: float | None
    expected_excess_return: float | None
    rank: int | None


@dataclass
class BatchFeatures(Published):
    """Each result's `values` are in the order of `feature_names`."""

    feature_names: list[str]
    companies: list[FeaturesResult]


@dataclass
class BatchScores(Scored):
    companies: list[ScoreResult]
