"""Puts the server together: the page, its API, and MCP."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import TYPE_CHECKING
from urllib.parse import urlencode

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Environment, PackageLoader

from shallowstream_ros.backend import Backend
from shallowstream_ros.errors import ShallowStreamError
from shallowstream_ros.web.api import api
from shallowstream_ros.web.assets import STATIC, STYLES, ImportMap
from shallowstream_ros.web.floor_plans import FloorPlan
from shallowstream_ros.web.guard import MAX_UPLOAD

if TYPE_CHECKING:
    from shallowstream_ros.agents.server import Server

_MODULES = ("words", "parts", "map", "server", "bar", "ask-view", "map-view", "things-view", "changes-view")
_STATUS_CODES = {
    "INVALID": 400,
    "EMPTY": 404,
    "CANCELLED": 409,
    "NOT_READY": 503,
    "BUSY": 503,
    "TIMEOUT": 504,
}


@dataclass(frozen=True)
class Site:
    title: str
    token: str
    read_only: bool = False
    plans: Sequence[FloorPlan] = ()


def make_app(backend: Backend, site: Site, mcp: "Server | None" = None) -> FastAPI:
    """It is open to anyone, until a `Guard` is put before it."""
    mcp_app = mcp.over_http(MAX_UPLOAD) if mcp else None
    app = FastAPI(
        title="shallowstream",
        version=version("shallowstream_ros"),
        description="Send the token as `Authorization: Bearer TOKEN`, or as `?token=TOKEN`.",
        docs_url=None,  # its two pages would load scripts from other hosts
        redoc_url=None,
        lifespan=mcp_app.router.lifespan_context if mcp_app else None,
    )
    app.include_router(api(backend, site.read_only))
    app.mount("/static", StaticFiles(directory=STATIC, follow_symlink=True))  # as colcon installs them
    app.router.routes += mcp_app.routes if mcp_app else []
    page, policy = _page(site)

    @app.get("/", include_in_schema=False)
    async def home() -> Response:
        return HTMLResponse(page, headers={"Content-Security-Policy": policy})

    @app.get("/plans/{number}.png", include_in_schema=False)
    async def plan(number: int) -> Response:
        if not 0 <= number < len(site.plans):
            raise HTTPException(404, f"there is no floor plan {number}")
        return Response(site.plans[number].png, media_type="image/png")

    @app.exception_handler(ShallowStreamError)
    async def refuse(request: Request, error: ShallowStreamError) -> Response:
        return JSONResponse({"detail": str(error)}, _STATUS_CODES.get(error.status, 500))

    @app.exception_handler(RequestValidationError)
    async def refuse_form(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        return JSONResponse({"detail": f"{first['loc'][-1]}: {first['msg']}"}, 422)

    return app


def _page(site: Site) -> tuple[str, str]:
    """Return the HTML, and the policy under which it can run nothing but its own scripts."""

    def address(file: str) -> str:
        return f"./static/{file}?{urlencode({'token': site.token})}"

    imports = ImportMap.of(_MODULES, address)
    plans = [{"name": plan.name, "corners": plan.corners} for plan in site.plans]
    template = Environment(loader=PackageLoader(__package__, "."), autoescape=True).get_template("page.html")
    page = template.render(
        site={"title": site.title, "readOnly": site.read_only, "plans": plans},
        styles=map(address, STYLES),
        imports=imports,
        script=address("app.js"),
    )
    policy = (
        f"default-src 'self'; script-src 'self' {imports.source}; img-src 'self' data: blob:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
    return page, policy
