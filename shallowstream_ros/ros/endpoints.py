"""The service of each request. The node and its clients are both made from this table."""

from dataclasses import dataclass
from typing import Any

from shallowstream_ros import srv
from shallowstream_ros.requests import (
    BaseRequest,
    Changes,
    Find,
    Forget,
    GetImage,
    Overview,
    Place,
    Query,
    Rounds,
    Route,
    Search,
    Teach,
    Thin,
    Things,
    WaitUntilIndexed,
    Watch,
)
from shallowstream_ros.types import (
    ChangesResult,
    FindResult,
    OverviewResult,
    RouteResult,
    SearchResult,
    ThingsResult,
)


@dataclass(frozen=True)
class Endpoint:
    name: str
    service: Any
    field: str = ""
    """The field of the response that holds the whole reply, if one does."""
    result: type[Any] | None = None
    """Otherwise, the reply's class, whose fields are the response's own."""


ENDPOINTS: dict[type[BaseRequest[Any]], Endpoint] = {
    Query: Endpoint("query", srv.Query, field="answer"),
    Search: Endpoint("search", srv.Search, result=SearchResult),
    Find: Endpoint("find", srv.Find, result=FindResult),
    Things: Endpoint("things", srv.Things, result=ThingsResult),
    Changes: Endpoint("changes", srv.Changes, result=ChangesResult),
    Overview: Endpoint("overview", srv.Overview, result=OverviewResult),
    Rounds: Endpoint("rounds", srv.Rounds, field="rounds"),
    Route: Endpoint("route", srv.Route, result=RouteResult),
    GetImage: Endpoint("get_image", srv.GetImage, field="image"),
    Teach: Endpoint("teach", srv.Teach, field="thing"),
    Place: Endpoint("place", srv.Place, field="places"),
    Watch: Endpoint("watch", srv.Watch, field="watches"),
    Forget: Endpoint("forget", srv.Forget, field="removed"),
    Thin: Endpoint("thin", srv.Thin, field="removed"),
    WaitUntilIndexed: Endpoint("wait_until_indexed", srv.WaitUntilIndexed),
}
