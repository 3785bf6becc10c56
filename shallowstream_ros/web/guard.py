"""Stands before everything that the server offers, and lets in only its owner."""

import ipaddress
import secrets
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD = 8 * 2**20  # bytes

_HEADERS = {
    "Cache-Control": "no-store",  # a picture must not outlast its being forgotten
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
}


class Guard:
    """The token is never put in a cookie, which a browser would send to every port of this machine.

    `names` are the hosts that it may be called by, beside loopback. With `any_address`, so is every IP
    address: only a name can be pointed at this machine by another site.
    """

    def __init__(self, app: ASGIApp, token: str, names: Collection[str], any_address: bool) -> None:
        self._app = app
        self._token = token.encode()
        self._names = {"localhost", *(name.lower() for name in names)}
        self._any_address = any_address

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = None if scope["type"] == "lifespan" else self._refusal(HTTPConnection(scope))
        await (refusal or self._app)(scope, receive, send_with_headers)

    def _refusal(self, request: HTTPConnection) -> PlainTextResponse | None:
        headers = request.headers
        host = headers.get("host", "")
        if not self._is_own(host):
            return PlainTextResponse("This host's name is refused; to use it, give --allow-host.", 403)
        if headers.get("origin") not in (None, f"http://{host}", f"https://{host}"):
            return PlainTextResponse("A request from another site is refused.", 403)
        token = headers.get("authorization", "").removeprefix("Bearer ") or request.query_params.get(
            "token", ""
        )
        if not secrets.compare_digest(token.encode(), self._token):
            message = "The token is missing or wrong. Open the address that `shallowstream serve` printed."
            return PlainTextResponse(message, 401)
        if "transfer-encoding" in headers:
            return PlainTextResponse("A request needs a Content-Length.", 411)
        if int(headers.get("content-length", 0)) > MAX_UPLOAD:
            return PlainTextResponse(f"A request may have at most {MAX_UPLOAD // 2**20} MiB.", 413)
        return None

    def _is_own(self, host: str) -> bool:
        try:
            name = urlsplit(f"//{host}").hostname or ""
            return name in self._names or ipaddress.ip_address(name).is_loopback or self._any_address
        except ValueError:
            return False
