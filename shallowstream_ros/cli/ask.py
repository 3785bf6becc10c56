"""shallowstream ask"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from shallowstream_ros.cli.options import (
    READING,
    memory_argument,
    open_to_read,
    scope_options,
    settings_options,
    shards_options,
)
from shallowstream_ros.cli.output import echo, json_option, print_result, save_images_option
from shallowstream_ros.requests import Query, Retrieval, Scope
from shallowstream_ros.settings import Settings

if TYPE_CHECKING:
    from shallowstream_ros.index.shard import Shards


@click.command("ask")
@memory_argument
@click.argument("question")
@click.option("--choice", "choices", multiple=True, help="An option to choose from. Give one for each.")
@click.option(
    "--retrieval",
    type=click.Choice([member.name.lower() for member in Retrieval], case_sensitive=False),
    default="auto",
    help="Whether to search history. Default: auto, which lets the question decide.",
)
@scope_options
@shards_options
@save_images_option
@settings_options(*READING, "max_evidence", "max_tokens", "timeout", "answerer_url", "answerer_model")
@json_option
def command(
    memory_dir: Path,
    question: str,
    choices: tuple[str, ...],
    retrieval: str,
    scope: Scope,
    shards: "Shards | None",
    save_images: Path | None,
    settings: Settings,
    as_json: bool,
) -> None:
    """Answer a question from a memory, and list the frames that the answer rests on."""
    query = Query(question, choices, scope, Retrieval[retrieval.upper()], include_images=bool(save_images))
    with open_to_read(memory_dir, settings, shards) as memory:
        answer = memory.ask(query, None if as_json else lambda text: echo(text, nl=False))
    if not as_json:
        echo("\n" if answer.found or not answer.evidence else "\n\nThe closest frames:")
    print_result(answer, save_images, as_json)
