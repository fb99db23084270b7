"""The application: its routes, its health, and the answer to each kind of failure."""

from contextlib import suppress
from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException

from ...core.errors import SteelyardError
from ...core.workspace import Workspace
from ...feature_repo.online import open_store
from ..directory import NotServedError
from ..lookups import Lookups, MonthNotHeldError, Reader
from .access import Guard
from .api import PROBLEMS, add_api, as_json
from .messages import Problem
from .metrics import Timed, new_registry
from .pages import add_pages, is_page, problem_page

MAX_BODY_BYTES = 2**20


def create_app(workspace: Workspace, api_key: str | None = None) -> FastAPI:
    app = FastAPIOffline(
        title="Steelyard",
        version=version("steelyard"),
        description="Read-only lookups of features and scores. Every answer carries its month.",
        redoc_url=None,  # ReDoc fetches a logo
        swagger_ui_parameters={"validatorUrl": None},
        max_body_size=MAX_BODY_BYTES,
        redirect_slashes=False,
    )
    reader = Reader(open_store(workspace))
    registry = new_registry(reader)
    add_api(app, reader, workspace)
    add_pages(app, reader, workspace)
    with suppress(SteelyardError):  # it starts all the same, and is ready once the store is
        reader.read(_readiness)

    @app.get("/healthz")
    async def health() -> dict[str, str]:
        """Whether the process is up, whatever the state of the store."""
        return {"status": "ok"}

    @app.get("/readyz", responses={503: PROBLEMS[503]})
    def readiness() -> dict[str, str]:
        """Whether lookups can be answered."""
        try:
            return reader.read(_readiness)
        except SteelyardError as error:  # its message names the store, and this route needs no key
            raise SteelyardError(
                "The online store is down, empty or damaged. A lookup says which."
            ) from error

    @app.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
    def metrics() -> Response:
        """In Prometheus's text format."""
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    for kind in (SteelyardError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _refusal)
    app.add_middleware(Guard, api_key=api_key)
    app.add_middleware(Timed, registry=registry)
    return app


def _readiness(lookups: Lookups) -> dict[str, str]:
    lookups.directory.candidates("")
    return {"status": "ok", "month": lookups.features([]).month}


async def _refusal(request: Request, error: Exception) -> Response:
    code, problem = _problem(error)
    response = problem_page(problem, code) if is_page(request) else as_json(problem, code)
    response.headers.update(getattr(error, "headers", None) or {})
    return response


def _problem(error: Exception) -> tuple[int, Problem]:
    match error:
        case NotServedError(match=match):
            company_id = match.company.company_id if match.company else None
            problem = Problem(match.status, str(error), error.month, company_id, error.simulated)
            return 409 if match.status == "ambiguous" else 404, problem
        case MonthNotHeldError():
            return 404, Problem("month_not_held", str(error))
        case RequestValidationError():
            return 422, Problem("bad_request", "; ".join(map(_complaint, error.errors()[:5])))
        case HTTPException():
            return error.status_code, Problem(
                "not_found" if error.status_code == 404 else "bad_request", error.detail
            )
    return 503, Problem("unavailable", str(error))


def _complaint(error: dict) -> str:
    message = "write YYYY-MM or latest" if error["type"] == "string_pattern_mismatch" else error["msg"]
    return f"{'.'.join(map(str, error['loc']))}: {message}"
