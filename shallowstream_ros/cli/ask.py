"""shallowstream ask"""

from functools import partial
from pathlib import Path

import click

from shallowstream_ros.backend import Backend
from shallowstream_ros.cli.backend import backend_options
from shallowstream_ros.cli.options import READING, scope_options, settings_options, shards_options
from shallowstream_ros.cli.output import echo, json_option, print_result, print_sightings, save_images_option
from shallowstream_ros.requests import Query, Retrieval, Scope


@click.command("ask")
@click.option("--choice", "choices", multiple=True, help="An option to choose from. Give one for each.")
@click.option(
    "--retrieval",
    type=click.Choice([member.name.lower() for member in Retrieval], case_sensitive=False),
    default="auto",
    help="Whether to search history. Default: auto, which lets the question decide.",
)
@click.option("--subject", default="", help='The thing that "it" means. With --id, one sighting of it.')
@scope_options
@shards_options
@save_images_option
@settings_options(*READING, "max_evidence", "max_tokens", "timeout", "answerer_url", "answerer_model")
@backend_options("QUESTION")
@json_option
def command(
    backend: Backend,
    text: str,
    choices: tuple[str, ...],
    retrieval: str,
    subject: str,
    scope: Scope,
    save_images: Path | None,
    as_json: bool,
) -> None:
    """Answer a question from a memory, and list the frames that the answer rests on."""
    mode = Retrieval[retrieval.upper()]
    query = Query(text, choices, scope, mode, include_images=bool(save_images), subject=subject)
    answer = backend.call(query, None if as_json else partial(echo, nl=False))
    if as_json:
        print_result(answer, save_images, as_json)
        return
    sureness = f" (confidence {answer.confidence:.2f})" if answer.confidence else ""
    echo(f"{sureness}\n")
    if answer.evidence and not answer.found:
        echo("The closest frames:")
    print_result(answer, save_images, as_json)
    if located := [seen for seen in answer.sightings if seen.position or seen.goal]:
        echo()
        print_sightings(located)
