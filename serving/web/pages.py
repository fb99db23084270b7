"""The pages that people read. They are made on the server and run no script."""

from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

import polars as pl
from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field
from starlette.staticfiles import StaticFiles

from ...core.files import without_formulas
from ...core.pages import templates
from ...core.tables import SIMULATED_NOTICE
from ...core.workspace import Workspace
from ...feature_repo.online import LATEST
from ..changes import TOP
from ..explanation import explain
from ..explanation.parts import number_text
from ..lookups import Lookups, Ranking, Reader
from .messages import MONTH_PATTERN, Problem

ROWS = 50
_REPORTS = ("validation", "backtest")
_NO_SECTOR = "unknown"


class Selection(BaseModel):
    """Which of a ranking's rows to show, and in what order."""

    month: str = Field(LATEST, pattern=MONTH_PATTERN)
    q: str = Field("", max_length=200)
    sector: str = Field("", max_length=200)
    sort: Literal["rank", "change", "ticker", "name", "sector", "probability", "expected_excess_return"] = (
        "rank"
    )
    descending: bool = False
    page: int = Field(1, ge=1, le=10**6)

    def rows(self, ranking: Ranking) -> pl.DataFrame:
        text = pl.col("company_id", "ticker", "name").str.to_lowercase()
        rows = ranking.rows.filter(pl.any_horizontal(text.str.contains(self.q.strip().lower(), literal=True)))
        if self.sector:
            rows = rows.filter(pl.col("sector").fill_null(_NO_SECTOR) == self.sector)
        rows = rows.with_columns(change=pl.col("previous_rank") - pl.col("rank"))
        key = pl.col(self.sort).str.to_lowercase() if rows[self.sort].dtype == pl.String else self.sort
        return rows.sort(key, descending=self.descending, nulls_last=True, maintain_order=True)

    def link(self, **changes: object) -> str:
        """The query for the first page of this selection, with some changes."""
        return "?" + urlencode(
            self.model_copy(update={"page": 1} | changes).model_dump(exclude_defaults=True)
        )


class _Report(StaticFiles):
    async def check_config(self) -> None:
        """The folder may not have been written yet, which is a 404."""


def add_pages(app: FastAPI, reader: Reader, workspace: Workspace) -> None:
    def page(template: str, lookups: Lookups, **values: Any) -> Response:
        reports = {name: (workspace.reports / name / "index.html").exists() for name in _REPORTS}
        return _render(template, lookups.head.simulated, head=lookups.head, reports=reports, **values)

    @app.get("/", include_in_schema=False)
    def ranking_page(selection: Annotated[Selection, Query()]) -> Response:
        def ask(lookups: Lookups) -> Response:
            ranking = lookups.ranking(selection.month)
            rows = selection.rows(ranking)
            return page(
                "ranking.html",
                lookups,
                ranking=ranking,
                selection=selection,
                rows=rows.slice((selection.page - 1) * ROWS, ROWS).to_dicts(),
                found=rows.height,
                pages=-(-rows.height // ROWS),
                sectors=ranking.rows["sector"].fill_null(_NO_SECTOR).unique().sort().to_list(),
                unranked=[
                    company
                    for company in lookups.directory.candidates(selection.q.strip())
                    if company.company_id not in ranking.positions
                ],
                changes=lookups.changes(ranking),
                top=TOP,
            )

        return reader.read(ask)

    @app.get("/company", include_in_schema=False)
    def company_page(id: str) -> Response:
        return reader.read(
            lambda lookups: page("company.html", lookups, found=explain(lookups, workspace, id))
        )

    @app.get("/ranking.csv", include_in_schema=False)
    def ranking_csv(selection: Annotated[Selection, Query()]) -> Response:
        def ask(lookups: Lookups) -> Response:
            ranking = lookups.ranking(selection.month)
            name = f"{'SIMULATED-' if lookups.head.simulated else ''}ranking-{ranking.month}.csv"
            headers = {"Content-Disposition": f'attachment; filename="{name}"'}
            rows = without_formulas(selection.rows(ranking).drop("change"))
            return Response(rows.write_csv(), 200, headers, "text/csv")

        return reader.read(ask)

    for name in _REPORTS:
        app.mount(f"/reports/{name}", _Report(directory=workspace.reports / name, check_dir=False), "report")


def is_page(request: Request) -> bool:
    return request.scope["path"] in ("/", "/company")


def problem_page(problem: Problem, code: int) -> Response:
    return _render("problem.html", bool(problem.simulated), code, problem=problem, reports={})


def _render(template: str, simulated: bool, code: int = 200, **values: Any) -> Response:
    page = templates(Path(__file__).parent).get_template(template)
    return HTMLResponse(
        page.render(notice=simulated and SIMULATED_NOTICE, number=number_text, **values), code
    )
