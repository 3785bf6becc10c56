"""shallowstream search"""

from pathlib import Path

import click

from shallowstream_ros.backend import Backend
from shallowstream_ros.cli.backend import backend_options
from shallowstream_ros.cli.options import READING, scope_options, settings_options, shards_options
from shallowstream_ros.cli.output import echo, json_option, print_result, save_images_option
from shallowstream_ros.requests import Order, Scope, Search


@click.command("search")
@click.option(
    "--order",
    type=click.Choice([member.name.lower() for member in Order], case_sensitive=False),
    default="best",
    help="How to sort the good matches. Default: best.",
)
@click.option("--max-results", type=int, default=0, help="Default: 8.")
@scope_options
@shards_options
@save_images_option
@settings_options(*READING)
@backend_options("[TEXT]")
@json_option
def command(
    backend: Backend,
    text: str,
    order: str,
    max_results: int,
    scope: Scope,
    save_images: Path | None,
    as_json: bool,
) -> None:
    """Find the frames that match TEXT. Without it, browse the memory."""
    search = Search(text, scope, Order[order.upper()], max_results, include_images=bool(save_images))
    result = backend.call(search)
    if not as_json and not result.found:
        echo("Nothing matches well. The closest frames:" if result.evidence else "The scope holds no frame.")
    print_result(result, save_images, as_json)
