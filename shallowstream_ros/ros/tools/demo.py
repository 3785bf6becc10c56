"""`./run demo`: starts the node, plays it a recording over ROS topics, and asks about it."""

import shlex
import signal
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import click
from rclpy.logging import LoggingSeverity, set_logger_level
from tqdm import tqdm

from shallowstream_ros.errors import ModelError, ShallowStreamError
from shallowstream_ros.inputs.source import Source, open_source
from shallowstream_ros.language.plan import Role
from shallowstream_ros.language.reader import read
from shallowstream_ros.model.loading import DETECTOR_FAMILIES, GLANCE_FAMILIES, find_checkpoint
from shallowstream_ros.printable import printable, printable_lines
from shallowstream_ros.requests import Query, Things
from shallowstream_ros.ros.client import Client
from shallowstream_ros.ros.folders import home
from shallowstream_ros.ros.tools.monitor import Monitor
from shallowstream_ros.ros.tools.patrol import write_patrol
from shallowstream_ros.ros.tools.player import Player, layout_of
from shallowstream_ros.ros.tools.process import NodeProcess, loopback
from shallowstream_ros.settings import DEFAULT_DETECTOR_MODEL, DEFAULT_GLANCE_MODEL, DEFAULT_MODEL
from shallowstream_ros.types import SECOND, Answer

_MOST_LISTED = 20
QUESTIONS = (
    "What has changed since the last round?",
    "Is the fire extinguisher still there?",
    "Where is the coffee cup?",
    "Which bay is the coffee cup in?",
    "Did you see a blue motorcycle?",
    "Did you see a cat in the boiler room?",
)


@click.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--question", "-q", "questions", multiple=True, help="A question to ask at the end.")
@click.option("--model", default="", help="A Hugging Face model name or a folder.")
def demo(file: Path | None, questions: tuple[str, ...], model: str) -> None:
    """Play a short patrol, or the bag or video FILE, to the node and ask about it.

    With FILE and no --question, questions are read from standard input, one a line.
    """
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # Stops the node on the way out.
    set_logger_level("rcl", LoggingSeverity.ERROR)  # Jazzy warns of ROS_LOCALHOST_ONLY, which Humble needs.
    try:
        with tempfile.TemporaryDirectory() as folder, loopback():
            if file is None:
                file, questions = Path(folder, "patrol"), questions or QUESTIONS
                write_patrol(file)
                _say("A robot drives twice round a drawn room. Three things change between the rounds.")
            memory = home() / "demos" / time.strftime("%Y-%m-%d-%H%M%S")
            _run(open_source(file), questions, model, memory)
        click.echo("\nIts memory is kept. To look at it in a browser:")
        click.echo(f"  ./run exec shallowstream serve {shlex.quote(str(memory))}")
    except ShallowStreamError as error:
        raise click.ClickException(str(error)) from None


def _run(source: Source, questions: tuple[str, ...], model: str, memory: Path) -> None:
    layout = layout_of(source)
    parameters = {**asdict(layout), "model": model, "memory_dir": str(memory), "cpu_share": 1.0}
    _fetch_models(model)
    # A small CPU takes its time, and here that is no reason to give up.
    with NodeProcess({**parameters, "timeout": 300.0, "queue_length": 32}) as node:
        with _waiting("Starting the node") as bar:
            node.wait_until_ready(tick=bar.refresh)
        with Player(source) as player, Client() as client:
            player.wait_for_listeners(60)
            if not questions and sys.stdin.isatty():
                _converse(player, client)
                return
            title = f"Playing {', '.join(layout.image_topics)}"
            for _ in tqdm(player.play(), title, source.frame_count, disable=None):
                pass
            _catch_up(node)
            _list_things(client)
            last = None
            for question in questions or filter(None, map(str.strip, sys.stdin)):
                click.echo(f"\nQ: {question}")
                _show(last := client.ask(_following(question, last)), player.first_stamp_ns)


def _fetch_models(model: str) -> None:
    """Download here, where the progress shows. The node's output goes to a file."""
    find_checkpoint(model or DEFAULT_MODEL)
    for name, families in (
        (DEFAULT_GLANCE_MODEL, GLANCE_FAMILIES),
        (DEFAULT_DETECTOR_MODEL, DETECTOR_FAMILIES),
    ):
        try:
            find_checkpoint(name, families)
        except ModelError as error:
            _say(f"Going on without {name}: {error}")


def _waiting(title: str) -> tqdm:
    """Return a line that shows, on a terminal, the time so far."""
    if not sys.stderr.isatty():
        _say(f"{title}.")
    return tqdm(desc=title, bar_format="{desc}: {elapsed}{postfix}", disable=None)


def _converse(player: Player, client: Client) -> None:
    """Take questions from a person while the recording plays, and after it."""
    leaving = threading.Event()

    def play() -> None:
        if not any(leaving.is_set() for _ in player.play()):
            _say("\n(The recording has ended.)")

    thread = threading.Thread(target=play)
    thread.start()
    _say("Playing. Ask at any time; Ctrl-D ends.")
    last = None
    try:
        while True:
            question = input("\nQ: ")
            try:
                _show(last := client.ask(_following(question, last)), player.first_stamp_ns)
            except ShallowStreamError as error:
                _say(str(error))
    except EOFError:
        pass
    finally:
        leaving.set()
        thread.join()


def _following(question: str, last: Answer | None) -> Query:
    """A question that says "it", and names no thing or time, is about the last answer."""
    query, plan = Query(question), read(question)
    refers = plan.having(Role.NAME) and not (plan.things or plan.times)
    if refers and last and (last.found or last.subject) and last.evidence:
        return query.about(last)
    return query


def _catch_up(node: NodeProcess) -> None:
    with Monitor(node.name) as monitor, _waiting("Indexing the last keyframes") as bar:
        while node.process.poll() is None:
            report = monitor.report()
            if "engine" in report and report["engine"].level == 2:
                raise ShallowStreamError(report["engine"].message)
            queued = sum(
                int(part.values.get(name, 0)) for part in report.values() for name in ("queued", "pending")
            )
            bar.set_postfix_str(f"{queued} left" if report else "")
            if monitor.reports > 1 and not queued:
                return
            time.sleep(0.2)


def _list_things(client: Client) -> None:
    with suppress(ShallowStreamError):  # without a glance model, it keeps none
        result = client.things(Things(max_results=_MOST_LISTED))
        names = ", ".join(thing.name for thing in result.things) or "none"
        click.echo(f"\nThings: {printable(names)}{', and more' if result.more else ''}.")


def _show(answer: Answer, first_stamp_ns: int) -> None:
    click.echo(f"A: {printable_lines(answer.text)}")
    if answer.found and answer.evidence:
        best = answer.evidence[0]
        when = "in view now" if best.recent else f"seen {(best.stamp_ns - first_stamp_ns) / SECOND:.1f} s in"
        pose = best.pose
        where = f", from x={pose.position[0]:.1f} y={pose.position[1]:.1f} in {pose.frame_id}" if pose else ""
        click.echo(f"   {when}{where}; answered in {answer.timing.total_ms / 1000:.1f} s")


def _say(text: str) -> None:
    click.echo(text, err=True)


if __name__ == "__main__":
    demo(prog_name="./run demo")
