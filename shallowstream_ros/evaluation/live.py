"""Plays a recording to a running node in real time, and asks that node."""

import logging
from collections.abc import Callable

from shallowstream_ros.errors import EmptyError, InvalidError
from shallowstream_ros.evaluation.asking import put
from shallowstream_ros.evaluation.provenance import Provenance
from shallowstream_ros.evaluation.run import Run
from shallowstream_ros.inputs.source import Source
from shallowstream_ros.requests import Search
from shallowstream_ros.ros.client import Client
from shallowstream_ros.ros.tools.live import parameters_of, play
from shallowstream_ros.settings import Settings
from shallowstream_ros.types import SECOND

logger = logging.getLogger(__name__)


def provenance_of(node: str) -> Provenance:
    """A node's weights are out of reach, so its models are known by their names alone."""
    parameters = parameters_of(node, list(Settings.model_fields))
    names = {name: parameters[name] for name in ("model", "glance_model", "profile")}
    return Provenance(parameters, names, live=True)


def play_and_ask(run: Run, source: Source, client: Client, on_reply: Callable[[], object]) -> None:
    """Play the whole recording, and ask the questions that have no reply yet."""
    tasks = run.tasks(done=False)
    if not tasks:
        return
    if _holds_frames(client):
        if done := run.tasks(done=True):  # it would see the recording twice, and later frames too early
            raise InvalidError(
                f"{len(done)} replies are kept, but the node still holds frames; "
                "start it with an empty memory, and give this command again"
            )
        logger.warning("the node's memory is not empty, so its replies may rest on earlier frames too")
    first_stamp = 0.0

    def note_start(first_stamp_ns: int) -> None:
        nonlocal first_stamp
        first_stamp = first_stamp_ns / SECOND

    def ask(number: int) -> None:
        reply = put(tasks[number], client, run.timeout)
        for evidence in (*reply.row["evidence"], *reply.row["ranked"]):
            evidence["offset"] = evidence["stamp"] - first_stamp
        run.keep(reply)
        on_reply()

    play(source, [task.question.at for task in tasks], ask, on_start=note_start)


def _holds_frames(client: Client) -> bool:
    try:
        return bool(client.search(Search(max_results=1)).evidence)
    except EmptyError:
        return False
