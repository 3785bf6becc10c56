"""shallowstream eval"""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click
from tqdm import tqdm

from shallowstream_ros.cli.options import INDEXING, MODEL, needing_ros, settings_options, topic_option
from shallowstream_ros.cli.output import echo, json_option, print_json, print_table, track
from shallowstream_ros.errors import InputError
from shallowstream_ros.evaluation.journal import Journal, Row
from shallowstream_ros.outputs import Output
from shallowstream_ros.settings import Settings
from shallowstream_ros.types import SECOND

if TYPE_CHECKING:
    from shallowstream_ros.evaluation.questions import Question
    from shallowstream_ros.evaluation.scores import Scores
    from shallowstream_ros.inputs.source import Source

_BASELINES = ("no-image", "last-4", "uniform", "siglip", "flat", "right-frame")


@click.command("eval")
@click.argument("bag", type=click.Path(path_type=Path))
@click.argument("questions_file", metavar="QUESTIONS", type=click.Path(path_type=Path))
@click.option(
    "--out", required=True, type=click.Path(dir_okay=False, path_type=Path), help="The results, a line each."
)
@click.option(
    "--baseline",
    "baselines",
    multiple=True,
    is_flag=False,
    flag_value="all",
    type=click.Choice(["all", *_BASELINES]),
    help="Also run this baseline, or with no value all of them.",
)
@click.option("--live", is_flag=True, help="Play the bag in real time to a running node, and ask that node.")
@click.option("--node", default="shallowstream", help="The node's name, for --live.")
@topic_option
@settings_options(
    *MODEL,
    *INDEXING,
    "max_evidence",
    "max_tokens",
    "timeout",
    "search_budget",
    "answerer_url",
    "answerer_model",
)
@json_option
def command(
    bag: Path,
    questions_file: Path,
    out: Path,
    baselines: tuple[str, ...],
    live: bool,
    node: str,
    topics: tuple[str, ...],
    settings: Settings,
    as_json: bool,
) -> None:
    """Replay a bag, ask each question at its time, and score the answers.

    An interrupted run carries on when the same command is given again.
    """
    from shallowstream_ros.evaluation.questions import read_questions
    from shallowstream_ros.evaluation.report.results import is_results
    from shallowstream_ros.evaluation.scores import score
    from shallowstream_ros.inputs.source import open_recording

    out = out.expanduser()
    questions = read_questions(questions_file)
    if out.exists() and out.samefile(questions_file):
        raise InputError("--out would overwrite the questions")
    output = Output(out, "the results of an evaluation", is_results)
    if live and (
        baselines
        or settings.model_fields_set
        - {"pose_topic", "map_frame", "base_frame", "tf_topic", "depth_topics", "exact"}
        or settings.exact
    ):
        raise click.UsageError(
            "--live uses the running node as it is, so it takes no baselines or engine settings"
        )
    source = open_recording(bag, settings, topics)
    methods = [name for name in _BASELINES if {name, "all"} & set(baselines)]
    identity = repr((source.fingerprint, source.cameras, questions, settings, methods, live))
    journal = Journal(out, hashlib.sha256(identity.encode()).hexdigest())
    if journal.rows:
        echo(f"Carrying on from {len(journal.rows)} earlier results.", err=True)
    results = (
        _live(source, questions, node, journal)
        if live
        else _offline(source, questions, methods, settings, journal)
    )
    output.write("".join(f"{json.dumps(row)}\n" for row in next(iter(results.values()))).encode())
    journal.finish()
    scores = {method: score(questions, rows) for method, rows in results.items()}
    if as_json:
        print_json({"questions": len(questions), "out": out, "methods": scores})
    else:
        _print(scores)
        echo(f"\nWrote {len(questions)} results to {out}. To look through them: shallowstream report {out}")


def _offline(
    source: "Source",
    questions: Sequence["Question"],
    methods: list[str],
    settings: Settings,
    journal: Journal,
) -> dict[str, list[Row]]:
    from shallowstream_ros.engine.memory import VisualMemory
    from shallowstream_ros.evaluation.baselines import Baselines
    from shallowstream_ros.evaluation.replay import FLAT, PRODUCT, replay

    with VisualMemory(settings.replace(memory_dir=str(journal.folder / "memory"))) as memory:
        with tqdm(desc="questions", total=len(questions), leave=False, disable=None) as bar:
            frames = track(source.frames(), "frames", source.frame_count)
            replay(memory, frames, source.fingerprint, questions, journal, FLAT in methods, bar.update)
        if todo := [(m, n) for m in methods for n in range(len(questions)) if (m, n) not in journal.rows]:
            others = Baselines(memory.engine.parts.models.backbone, source.frames(), settings)
            for method, number in track(todo, "baselines"):
                journal.add(method, number, others.answer(method, questions[number]))
    return {
        method: [journal.rows[method, n] for n in range(len(questions))] for method in (PRODUCT, *methods)
    }


def _live(
    source: "Source", questions: Sequence["Question"], node: str, journal: Journal
) -> dict[str, list[Row]]:
    from shallowstream_ros.evaluation.replay import PRODUCT, put

    with needing_ros("--live"):
        from shallowstream_ros.ros.client import Client
        from shallowstream_ros.ros.tools.live import play

    with Client(node) as client:
        client.wait_until_ready()
        playback = play(
            source,
            [question.at for question in questions],
            lambda number: put(questions[number], number, client, journal.folder),
        )
    for row in playback.results:
        for evidence in (*row["evidence"], *row["ranked"]):
            evidence["offset"] = evidence["stamp"] - playback.first_stamp_ns / SECOND
    return {PRODUCT: playback.results}


def _print(scores: dict[str, "Scores"]) -> None:
    product = next(iter(scores.values()))
    if product.shares:
        rows: list[Sequence[object]] = [("percent (95% interval)", "questions", *scores)]
        for name, share in product.shares.items():
            rows.append(
                (name.replace("_", " "), share.count, *(each.shares.get(name) for each in scores.values()))
            )
        print_table(rows)
        echo()
    if product.seen_auroc is not None:
        echo(f"seen: AUROC {product.seen_auroc:.2f}\n")
    if product.place_error_m is not None:
        echo(f"place: median error {product.place_error_m:.1f} m\n")
    times = [(name, *(f"{ms:.0f}" for ms in (t.p50, t.p95, t.max))) for name, t in product.latencies.items()]
    print_table([("latency", "p50", "p95", "max"), *times])
    if product.errors:
        echo(f"\n{product.errors} questions were refused; see their `error`.")
