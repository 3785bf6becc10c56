"""How a client reaches the answerer's server, so that no key and no picture goes anywhere else."""

import ipaddress
import os
from typing import Any
from urllib.parse import urlsplit

import openai

from shallowstream_ros.errors import ModelError

KEY_VARIABLE = "SHALLOWSTREAM_ANSWERER_KEY"
_PLAIN_HEADERS = {"accept", "accept-encoding", "content-length", "content-type", "host", "user-agent"}
_RETRIES = 2  # after a 429, a 5xx or a lost connection


def is_openai(url: str) -> bool:
    """Its regional hosts, such as eu.api.openai.com, count too."""
    address = urlsplit(url)
    return address.scheme == "https" and f".{address.hostname}".endswith(".api.openai.com")


def key_variable(url: str) -> str:
    """Return the name of the environment variable that holds this server's key."""
    return "OPENAI_API_KEY" if is_openai(url) else KEY_VARIABLE


def key_for(url: str) -> str:
    return os.environ.get(key_variable(url), "").strip()


def connect(url: str) -> openai.AsyncOpenAI:
    """Make a client that follows no redirect, and gives OpenAI's credentials to OpenAI alone."""
    key = key_for(url) or "none"

    async def keep_to_plain_headers(request: Any) -> None:
        # The library adds the organisation, the project and more from OPENAI_* variables, whatever the host.
        for name in set(request.headers) - _PLAIN_HEADERS:
            del request.headers[name]
        request.headers["authorization"] = f"Bearer {key}"

    try:
        transport = openai.DefaultAsyncHttpxClient(
            follow_redirects=False,
            trust_env=not _is_this_machine(url),  # a proxy would get the pictures
            event_hooks={"request": [] if is_openai(url) else [keep_to_plain_headers]},
        )
    except (ImportError, ValueError):  # whose messages may hold the proxy's password
        raise ModelError(
            f"the proxy in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY cannot be used for {url}; unset it, or for a "
            "socks5:// one install socksio"
        ) from None
    return openai.AsyncOpenAI(base_url=url, api_key=key, max_retries=_RETRIES, http_client=transport)


def _is_this_machine(url: str) -> bool:
    host = (urlsplit(url).hostname or "").rstrip(".")
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return f".{host}".endswith(".localhost")
    return address.is_loopback or address.is_unspecified
