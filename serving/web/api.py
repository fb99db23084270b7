"""The routes that programs call."""

from collections.abc import Callable
from typing import Annotated, Any

import msgspec
from fastapi import FastAPI, Path, Query, Response
from starlette.concurrency import run_in_threadpool
from starlette.convertors import PathConvertor, register_url_convertor

from ...core.workspace import Workspace
from ...feature_repo.online import LATEST
from ..directory import Company, Match, NotServedError
from ..explanation import Explanation, explain
from ..lookups import Lookups, Ranking, Reader
from . import messages
from .messages import MONTH_PATTERN, Batch, Problem

Id = Annotated[str, Path(description="A company's id or ticker")]
Month = Annotated[str, Query(pattern=MONTH_PATTERN, description="YYYY-MM, or `latest`")]
PROBLEMS: dict[int | str, dict[str, Any]] = {
    code: {"model": Problem, "description": description}
    for code, description in {
        400: "The body cannot be read",
        401: "The API key is missing or wrong",
        404: "An unknown company, one that is not served, or a month that is not held; `status` says which",
        409: "The ticker fits several companies",
        422: "A bad parameter or body",
        503: "The online store is down, empty or damaged",
    }.items()
}


class _AnyText(PathConvertor):
    regex = "(?s:.+)"  # an id may hold slashes and line breaks


register_url_convertor("any_text", _AnyText())


def add_api(app: FastAPI, reader: Reader, workspace: Workspace) -> None:
    def get(path: str, model: type) -> Callable:
        return app.get(f"/v1{path}", response_model=model, responses=PROBLEMS)

    def post(path: str, model: type) -> Callable:
        responses = PROBLEMS | {413: {"description": "The body is too large"}}
        return app.post(f"/v1{path}", response_model=model, responses=responses)

    def answer(ask: Callable[[Lookups], object]) -> Response:
        return as_json(reader.read(ask))

    async def answer_soon(ask: Callable[[Lookups], object]) -> Response:
        """One row of a local file is read in less time than a switch of threads takes."""
        return await run_in_threadpool(answer, ask) if workspace.settings.online.url else answer(ask)

    @get("/companies/{id:any_text}/features", messages.CompanyFeatures)
    async def features(id: Id, month: Month = LATEST) -> Response:
        """One company's features."""

        def ask(lookups: Lookups) -> messages.CompanyFeatures:
            found, head = lookups.features([id], month), lookups.head
            company = _served(found.matches[0], found.month, lookups)
            values = dict(zip(head.feature_names, found.values[0].tolist(), strict=True))
            return messages.CompanyFeatures(found.month, head.release, head.simulated, *company[:3], values)

        return await answer_soon(ask)

    @get("/companies/{id:any_text}/score", messages.CompanyScore)
    async def score(id: Id, month: Month = LATEST) -> Response:
        """One company's score. `latest` is the newest month that has been scored."""

        def ask(lookups: Lookups) -> messages.CompanyScore:
            ranking, asked = lookups.ranking(month), lookups.snapshot.resolve(month)
            company = _served(lookups.directory.match(id, asked, ranking.positions), asked, lookups)
            row = ranking.rows.row(ranking.positions[company.company_id], named=True)
            return messages.CompanyScore(**row | _scored(lookups, ranking))

        return await answer_soon(ask)

    @get("/companies/{id:any_text}/explanation", Explanation)
    def explanation(id: Id) -> Response:
        """The latest score, its drivers and their trails; or the reason that there is no score."""
        return answer(lambda lookups: explain(lookups, workspace, id))

    @get("/rankings", messages.Rankings)
    def rankings(
        month: Month = LATEST,
        limit: Annotated[int | None, Query(ge=1, le=10**9, description="Default: all")] = None,
        offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
    ) -> Response:
        """The month's ranking, best first."""

        def ask(lookups: Lookups) -> dict[str, object]:
            ranking = lookups.ranking(month)
            rows = ranking.rows.slice(offset, limit).drop("month").to_dicts()
            more = {"previous_month": ranking.previous_month, "total": ranking.rows.height, "companies": rows}
            return _scored(lookups, ranking) | more

        return answer(ask)

    @post("/features", messages.BatchFeatures)
    def batch_features(batch: Batch) -> Response:
        """Many companies' features, in the order asked and all from one release. It changes nothing."""

        def ask(lookups: Lookups) -> messages.BatchFeatures:
            found, head = lookups.features(batch.companies, batch.month), lookups.head
            results = [
                messages.FeaturesResult(*_result(match), values if match.status == "ok" else None)
                for match, values in zip(found.matches, found.values.tolist(), strict=True)
            ]
            return messages.BatchFeatures(
                found.month, head.release, head.simulated, head.feature_names, results
            )

        return answer(ask)

    @post("/scores", messages.BatchScores)
    def batch_scores(batch: Batch) -> Response:
        """Many companies' scores, in the order asked and all from one ranking. It changes nothing."""

        def ask(lookups: Lookups) -> messages.BatchScores:
            matches, scores = lookups.scores(batch.companies, batch.month)
            results = [
                messages.ScoreResult(*_result(match), *row)
                for match, row in zip(matches, scores.iter_rows(), strict=True)
            ]
            return messages.BatchScores(**_scored(lookups, lookups.ranking(batch.month)), companies=results)

        return answer(ask)


def as_json(answer: object, code: int = 200) -> Response:
    return Response(msgspec.json.encode(answer), code, media_type="application/json")


def _served(match: Match, month: str, lookups: Lookups) -> Company:
    if match.status != "ok" or match.company is None:
        raise NotServedError(match, month, lookups.head.simulated)
    return match.company


def _result(match: Match) -> tuple[str, Any, str | None, str | None]:
    return match.asked, match.status, match.company.company_id if match.company else None, match.detail


def _scored(lookups: Lookups, ranking: Ranking) -> dict[str, Any]:
    return ranking.about() | {"simulated": lookups.head.simulated, "ranked": ranking.companies}
