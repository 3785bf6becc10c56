"""Clients for a running node. They take the library's requests, return its types and raise its errors."""

import threading
import time
from functools import partial
from typing import Any, cast

import anyio
import anyio.from_thread
import anyio.to_thread

from shallowstream_ros import action
from shallowstream_ros.backend import OnText, in_thread
from shallowstream_ros.errors import BusyError, EmptyError, InvalidError, NotReadyError
from shallowstream_ros.requests import (
    BaseRequest,
    Changes,
    Find,
    Forget,
    NextAlert,
    Place,
    Query,
    Reply,
    Scope,
    Search,
    Teach,
    Thin,
    Things,
    WaitUntilIndexed,
    Watch,
)
from shallowstream_ros.ros import from_ros, to_ros
from shallowstream_ros.ros.connection import Connection
from shallowstream_ros.ros.endpoints import ENDPOINTS
from shallowstream_ros.types import (
    Alert,
    Answer,
    ChangesResult,
    FindResult,
    NamedPlace,
    SearchResult,
    Thing,
    ThingsResult,
)

_GRACE = 10.0
"""Seconds past a request's own time-out, for the node's TIMEOUT to arrive."""


class Client:
    """A blocking client. It spins its own node, so any thread may call it, also from a ROS callback.

    `node` is the node's full name. A call waits `wait` seconds for it to appear, and `timeout`
    seconds for a reply where the request has no time-out of its own.
    """

    def __init__(self, node: str = "shallowstream", *, wait: float = 10.0, timeout: float = 300.0) -> None:
        self._connection = Connection(node, wait)
        self._timeout = timeout

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Leave the ROS graph."""
        self._connection.close()

    def call(
        self, request: BaseRequest[Reply], on_text: OnText | None = None, stop: threading.Event | None = None
    ) -> Reply:
        """Send any request, as a `Backend` does."""
        if isinstance(request, NextAlert):
            return cast(Reply, self._next_alert(request, stop or threading.Event()))
        endpoint = ENDPOINTS[type(request)]
        patience = request.timeout + _GRACE if request.timeout else self._timeout
        if isinstance(request, Query) and (on_text or stop):  # only the action streams, and can be cancelled
            response = self._ask(request, on_text, patience, stop or threading.Event())
        else:
            message = to_ros.fill(endpoint.service.Request(), request)
            response = self._connection.call(endpoint.name, message, patience, stop or threading.Event())
        reply: Reply = from_ros.read_reply(response, endpoint)
        return reply

    def wait_until_ready(self, timeout: float = 300.0, stop: threading.Event | None = None) -> None:
        """Wait until the node has loaded its model, or raise `NotReadyError` with the reason."""
        deadline = time.monotonic() + timeout
        while True:
            try:
                self.call(Search(max_results=1), stop=stop)
            except (BusyError, EmptyError):
                return
            except NotReadyError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.2)
            else:
                return

    def wait_until_indexed(self, timeout: float = 0.0) -> None:
        """Wait until the frames that the node has by now are searchable, or raise `TimedOutError`."""
        self.call(WaitUntilIndexed(timeout))

    def ask(self, query: Query | str, on_text: OnText | None = None) -> Answer:
        """Ask a question. `on_text` gets each new piece of the answer, and can cancel by raising."""
        return self.call(Query(query) if isinstance(query, str) else query, on_text)

    def search(self, search: Search | str) -> SearchResult:
        """Find frames by what they show."""
        return self.call(Search(search) if isinstance(search, str) else search)

    def find(self, thing: Find | str) -> FindResult:
        """Find the sightings of a thing. With none, `verdict` tells "not seen" from "cannot tell"."""
        return self.call(Find(thing) if isinstance(thing, str) else thing)

    def things(self, text: Things | str = "") -> ThingsResult:
        """List the things that are still there, or those of them that a text names."""
        return self.call(Things(text) if isinstance(text, str) else text)

    def changes(self, changes: Changes | None = None) -> ChangesResult:
        """List what has changed since the round before this."""
        return self.call(changes or Changes())

    def teach(self, teach: Teach) -> Thing:
        """Name a thing, add a note to it or reject a name for it, and return it as it now is."""
        return self.call(teach)

    def place(self, place: Place | str = "") -> list[NamedPlace]:
        """Name or remove a place, and list them all. Plain text names where the robot is; none lists."""
        return self.call(Place(place) if isinstance(place, str) else place)

    def forget(self, scope: Scope | None = None, everything: bool = False) -> int:
        """Erase the keyframes in a scope, and return how many there were."""
        return self.call(Forget(scope or Scope(), everything))

    def thin(self, max_size_mb: float) -> int:
        """Lower the size budget, and give up old history until it fits. Returns the number of keyframes."""
        return self.call(Thin(max_size_mb))

    def watch(self, watch: Watch | str = "") -> list[Alert]:
        """Change a watch and list them all. Plain text is a condition and its own name; none only lists."""
        return self.call(Watch(watch, watch) if isinstance(watch, str) else watch)

    def next_alert(self, name: str = "", timeout: float = 0.0) -> Alert:
        """Wait for an active alert that this client has not had yet, or raise `TimedOutError`."""
        return self.call(NextAlert(name, timeout))

    def _next_alert(self, request: NextAlert, stop: threading.Event) -> Alert:
        names = [alert.name for alert in self.call(Watch(), stop=stop)]
        if not names or (request.name and request.name not in names):
            raise InvalidError(f"there is no watch '{request.name}'" if request.name else "no watch is set")
        message = self._connection.next_alert(request.name, request.timeout or self._timeout, stop)
        alert: Alert = from_ros.read(message, Alert)
        return alert

    def _ask(self, query: Query, on_text: OnText | None, patience: float, stop: threading.Event) -> Any:
        pieces: list[str] = []

        def stream(text: str) -> None:
            if text and on_text is not None:
                pieces.append(text)
                on_text(text)

        result = self._connection.ask(to_ros.fill(action.Ask.Goal(), query), stream, patience, stop)
        # The result can overtake the last feedback.
        streamed = "".join(pieces).lstrip()
        if result.answer.text.startswith(streamed):
            stream(result.answer.text[len(streamed) :])
        return result


class AsyncClient:
    """`Client` for asyncio and trio. Cancelling `ask` cancels the question in the node."""

    def __init__(self, node: str = "shallowstream", *, wait: float = 10.0, timeout: float = 300.0) -> None:
        self._client = Client(node, wait=wait, timeout=timeout)

    async def __aenter__(self) -> "AsyncClient":
        return self

    async def __aexit__(self, *_: object) -> None:
        with anyio.CancelScope(shield=True):
            await anyio.to_thread.run_sync(self.close)

    def close(self) -> None:
        self._client.close()

    async def call(self, request: BaseRequest[Reply], on_text: OnText | None = None) -> Reply:
        """`on_text` is called on the event loop."""
        on_loop = (lambda text: anyio.from_thread.run_sync(on_text, text)) if on_text else None
        return await in_thread(lambda stop: self._client.call(request, on_loop, stop))

    async def wait_until_ready(self, timeout: float = 300.0) -> None:
        await in_thread(partial(self._client.wait_until_ready, timeout))

    async def wait_until_indexed(self, timeout: float = 0.0) -> None:
        await self.call(WaitUntilIndexed(timeout))

    async def ask(self, query: Query | str, on_text: OnText | None = None) -> Answer:
        return await self.call(Query(query) if isinstance(query, str) else query, on_text)

    async def search(self, search: Search | str) -> SearchResult:
        return await self.call(Search(search) if isinstance(search, str) else search)

    async def find(self, thing: Find | str) -> FindResult:
        return await self.call(Find(thing) if isinstance(thing, str) else thing)

    async def things(self, text: Things | str = "") -> ThingsResult:
        return await self.call(Things(text) if isinstance(text, str) else text)

    async def changes(self, changes: Changes | None = None) -> ChangesResult:
        return await self.call(changes or Changes())

    async def teach(self, teach: Teach) -> Thing:
        return await self.call(teach)

    async def next_alert(self, name: str = "", timeout: float = 0.0) -> Alert:
        return await self.call(NextAlert(name, timeout))

    async def place(self, place: Place | str = "") -> list[NamedPlace]:
        return await self.call(Place(place) if isinstance(place, str) else place)

    async def forget(self, scope: Scope | None = None, everything: bool = False) -> int:
        return await self.call(Forget(scope or Scope(), everything))

    async def thin(self, max_size_mb: float) -> int:
        return await self.call(Thin(max_size_mb))

    async def watch(self, watch: Watch | str = "") -> list[Alert]:
        return await self.call(Watch(watch, watch) if isinstance(watch, str) else watch)
