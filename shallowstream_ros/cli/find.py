"""shallowstream find"""

from pathlib import Path

import click

from shallowstream_ros.backend import Backend
from shallowstream_ros.cli.backend import backend_options
from shallowstream_ros.cli.options import READING, scope_options, settings_options, shards_options
from shallowstream_ros.cli.output import (
    echo,
    json_option,
    print_json,
    print_sightings,
    save_frames,
    save_images_option,
)
from shallowstream_ros.errors import InvalidError
from shallowstream_ros.requests import Find, Order, Scope
from shallowstream_ros.serialising import to_json
from shallowstream_ros.types import FindResult, Verdict

_NO_SIGHTING = {
    Verdict.NONE: "The scope holds no frame.",
    Verdict.NO: "Not seen.",
    Verdict.UNKNOWN: "I cannot tell whether it was seen.",
}


@click.command("find")
@click.option("--example", type=click.Path(dir_okay=False, path_type=Path), help="A picture of the thing.")
@click.option(
    "--order",
    type=click.Choice([member.name.lower() for member in Order], case_sensitive=False),
    default="best",
    help="Which sightings come first. Default: best.",
)
@click.option("--max-results", type=int, default=0, help="Default: 4 sightings, or 16 events.")
@scope_options
@shards_options
@save_images_option
@settings_options(*READING, "timeout", "answerer_url", "answerer_model")
@backend_options("[TEXT]")
@json_option
def command(
    backend: Backend,
    text: str,
    example: Path | None,
    order: str,
    max_results: int,
    scope: Scope,
    save_images: Path | None,
    as_json: bool,
) -> None:
    """Find when and where a thing was seen, checked by a second look. With no thing, list events."""
    picture = _read_example(example.expanduser()) if example else b""
    result = backend.call(Find(text, picture, scope, Order[order.upper()], max_results, bool(save_images)))
    plain = to_json(result)
    frames = [sighting["evidence"] for sighting in plain["sightings"]]
    save_frames([sighting.evidence for sighting in result.sightings], frames, save_images)
    if as_json:
        print_json(plain)
        return
    if result.verdict == Verdict.UNKNOWN or not result.sightings:
        echo(_NO_SIGHTING[result.verdict] + _lacking(result))
    if result.sightings:
        print_sightings(result.sightings, [frame["image"] for frame in frames] if save_images else ())


def _lacking(result: FindResult) -> str:
    if not result.gaps:
        return ""
    causes = ", ".join(sorted({gap.cause for gap in result.gaps}))
    return f" The memory lacks {sum(gap.missing for gap in result.gaps):.0f} s ({causes})."


def _read_example(path: Path) -> bytes:
    """Refuse a bad picture by its file's name, before any model is loaded."""
    from shallowstream_ros.inputs.compressed import decode_example
    from shallowstream_ros.inputs.files import read_limited
    from shallowstream_ros.inputs.pixels import MAX_FILE_BYTES

    data = read_limited(path, MAX_FILE_BYTES)
    if not data:
        raise InvalidError(f"{path} is empty")
    try:
        decode_example(data)
    except InvalidError as error:
        raise InvalidError(f"{path}: {error}") from None
    return data
