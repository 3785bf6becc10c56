"""Gets a fleet ready for a request, with only the members that it needs."""

from dataclasses import replace
from typing import Any

from shallowstream_ros.engine.parts import Parts
from shallowstream_ros.requests import (
    BaseRequest,
    Changes,
    Find,
    GetImage,
    Overview,
    Query,
    Rounds,
    Route,
    Search,
    Teach,
    Things,
)
from shallowstream_ros.steps import Steps
from shallowstream_ros.store.fleet import WHOLE, FleetStore
from shallowstream_ros.store.members import base_of
from shallowstream_ros.things.checking import Checker
from shallowstream_ros.things.sharing import Sharing


def focus_on(request: BaseRequest[Any], fleet: FleetStore, parts: Parts) -> Steps[None]:
    match request:
        case GetImage() if base_of(request.id) in fleet.catalogue.members:
            return  # a page asks for many at once
        case Search():
            fleet.focus(request.scope)
        case Query() | Find() | Things():
            # Ids say which thing is meant, and another robot may know what has become of it.
            fleet.focus(replace(request.scope, ids=()))
        case Changes() | Teach() | Overview() | Rounds() | Route() | GetImage():
            fleet.focus(WHOLE)
        case _:
            fleet.refresh()
    parts.catch_up()
    glance, names = parts.models.glance, parts.models.names
    if glance and names and isinstance(request, Query | Find | Search | Things | Changes | Teach | GetImage):
        yield from Sharing(fleet, Checker(glance, names, parts.places)).catch_up()
