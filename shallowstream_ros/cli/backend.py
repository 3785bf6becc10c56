"""Lets a command work on a folder, a fleet or a running node alike."""

import functools
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

import click

from shallowstream_ros.backend import Backend
from shallowstream_ros.cli.access import remote_access_option
from shallowstream_ros.cli.options import Command, needing_ros
from shallowstream_ros.engine.folder_backend import FolderBackend
from shallowstream_ros.settings import Settings

if TYPE_CHECKING:
    from shallowstream_ros.index.shard import Shards

node_option = click.option("--node", metavar="NAME", help="A running node to use in place of DIR.")


@contextmanager
def open_backend(
    folder: str | None,
    node: str,
    remote_access: str,
    settings: Settings,
    shards: "Shards | None",
    writes: bool,
) -> Iterator[Backend]:
    """Open the folder if there is one, and otherwise the node."""
    if folder is not None:
        with closing(FolderBackend(settings.replace(memory_dir=folder or "."), writes, shards)) as backend:
            yield backend
        return
    if shards or settings.model_dump() != Settings().model_dump():
        raise click.UsageError("the running node is used as it is, so engine settings need a DIR")
    with needing_ros("reaching a node"):
        from shallowstream_ros.ros.client import Client
        from shallowstream_ros.ros.confinement import reaching

    with reaching(remote_access), Client(node) as client:
        yield client


def backend_options(text: str = "", writes: bool = False) -> Callable[[Command], Command]:
    """Add DIR and --node, and pass the command one `backend`. It goes below `settings_options`.

    `text` is how the usage shows an argument that follows DIR. The command then gets it as `text`.
    """

    def decorate(command: Command) -> Command:
        @click.argument("words", nargs=-1, metavar=f"(DIR | --node NAME) {text}".strip())
        @node_option
        @remote_access_option
        @functools.wraps(command)
        def collected(words: tuple[str, ...], node: str | None, remote_access: str, **values: Any) -> None:
            if node is None and not words:
                raise click.UsageError("give DIR or --node")
            folder, rest = (words[0], words[1:]) if node is None else (None, words)
            if extra := rest[1:] if text else rest:
                raise click.UsageError(
                    f"'{extra[0]}' is an argument too many; quote text, and give DIR or --node, not both"
                )
            if text:
                values["text"] = rest[0] if rest else ""
            settings, shards = values.pop("settings", Settings()), values.pop("shards", None)
            with open_backend(folder, node or "", remote_access, settings, shards, writes) as backend:
                command(backend=backend, **values)

        return collected

    return decorate
