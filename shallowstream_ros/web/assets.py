"""The page's scripts and styles: linked for the server, or whole in one file for a report."""

import base64
import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

STATIC = Path(__file__).with_name("static")
STYLES = ("vendor/leaflet.css", "style.css")

_LIBRARIES = {
    "preact": "vendor/preact.js",
    "preact/hooks": "vendor/preact-hooks.js",
    "htm": "vendor/htm.js",
    "leaflet": "vendor/leaflet.js",
}


@dataclass(frozen=True)
class ImportMap:
    """Modules import each other by bare names, and this tells the browser where each is."""

    addresses: dict[str, str]

    @classmethod
    def of(cls, modules: Iterable[str], address: Callable[[str], str]) -> "ImportMap":
        files = _LIBRARIES | {name: f"{name}.js" for name in modules}
        return cls({name: address(file) for name, file in files.items()})

    @property
    def text(self) -> str:
        return json.dumps({"imports": self.addresses})

    @property
    def source(self) -> str:
        """What a Content-Security-Policy must list to let it be written into a page."""
        return f"'sha256-{base64.b64encode(hashlib.sha256(self.text.encode()).digest()).decode()}'"


def data_url(data: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def inlined(file: str) -> str:
    return data_url((STATIC / file).read_bytes(), "text/css" if file.endswith(".css") else "text/javascript")
