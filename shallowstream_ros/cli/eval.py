"""shallowstream eval"""

import json
from collections import defaultdict
from contextlib import closing
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

import click
from tqdm import tqdm

from shallowstream_ros.cli.access import remote_access_option
from shallowstream_ros.cli.options import (
    INDEXING,
    MODEL,
    needing_ros,
    ray_option,
    settings_options,
    topic_option,
)
from shallowstream_ros.cli.output import echo, json_option
from shallowstream_ros.cli.score import show_scores
from shallowstream_ros.errors import InputError
from shallowstream_ros.evaluation.methods import ABLATIONS, BASELINES, PRODUCT, ablation, method_named
from shallowstream_ros.evaluation.provenance import Provenance
from shallowstream_ros.fleet.cluster import LOCAL
from shallowstream_ros.outputs import write_private
from shallowstream_ros.requests import Order
from shallowstream_ros.settings import Settings

if TYPE_CHECKING:
    from shallowstream_ros.evaluation.run import Run

_OF_THE_RECORDING = {"pose_topic", "map_frame", "base_frame", "tf_topic", "depth_topics", "detection_topics"}
_NAMED = 5  # of the videos that are missing; the rest are in a file


@click.command("eval")
@click.argument("bags", metavar="BAG...", nargs=-1, required=True, type=click.Path(path_type=Path))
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
    type=click.Choice(["all", *BASELINES]),
    help="Also run this baseline, or with no value all of them.",
)
@click.option(
    "--ablation",
    "ablations",
    multiple=True,
    metavar="NAME",
    help=f"Also run this ablation: {', '.join(ABLATIONS)}, or several joined by +.",
)
@click.option(
    "--order",
    type=click.Choice([order.name.lower() for order in Order]),
    help="The order of sightings, of which the first is scored, where a line gives none. Default: best.",
)
@ray_option
@click.option("--workers", type=click.IntRange(1, 10_000), help="Ray workers. Default: one a GPU, or a node.")
@click.option("--live", is_flag=True, help="Play the bag in real time to a running node, and ask that node.")
@click.option("--node", default="shallowstream", help="The node's name, for --live.")
@remote_access_option
@topic_option
@settings_options(
    *MODEL,
    *INDEXING,
    "detection_topics",
    "max_evidence",
    "max_tokens",
    "timeout",
    "search_budget",
    "answerer_url",
    "answerer_model",
)
@json_option
def command(
    bags: tuple[Path, ...],
    questions_file: Path,
    out: Path,
    baselines: tuple[str, ...],
    ablations: tuple[str, ...],
    order: str | None,
    address: str,
    workers: int | None,
    live: bool,
    node: str,
    remote_access: str,
    topics: tuple[str, ...],
    settings: Settings,
    as_json: bool,
) -> None:
    """Replay recordings, ask each question at its time, and score the answers.

    Several BAGs make one memory. Where questions name their recordings, as a benchmark's do, BAG is the
    folder of those. Every reply is kept, so the same --out again asks only what is new.
    """
    from shallowstream_ros.evaluation.formats.reading import read_set
    from shallowstream_ros.evaluation.run import Run

    methods = [PRODUCT, *(method_named(name) for name in BASELINES if {name, "all"} & set(baselines))]
    methods += map(ablation, ablations)
    address = address or (LOCAL if (workers or 1) > 1 else "")
    engine_settings = settings.model_fields_set - _OF_THE_RECORDING - {"exact"} or settings.exact
    if live and (len(methods) > 1 or address or engine_settings):
        raise click.UsageError(
            "--live uses the node as it is, so it takes no baselines, ablations, Ray or engine settings"
        )
    out = out.expanduser()
    asked = read_set(questions_file, bags[0])
    if order:
        asked = replace(asked, questions=[question.with_order(order) for question in asked.questions])
    if out.exists() and out.samefile(questions_file):
        raise InputError("--out would overwrite the questions")
    run = Run(out, asked, methods)
    run.open(bags, topics, settings)
    with closing(run.journal):
        if live:
            _live(run, settings, node, remote_access)
        else:
            _replay(run, settings, address, workers or 0)
        results = run.write()

    export = run.export_of(PRODUCT.name) if asked.benchmark else None
    show_scores(results, as_json, out=out, export=export, not_run=run.not_run, earlier=run.set_aside)
    _name_what_was_not_run(run)
    if run.set_aside:
        echo(f"The results that these replace are kept in {run.set_aside[0].parent}.", err=True)
    if not as_json:
        count = len(results[PRODUCT.name])
        echo(f"Wrote {count} results to {out}. To look through them: shallowstream report {out}")
        if asked.benchmark:
            echo(f"For the scorer of {asked.benchmark.NAME}: {export}")
    if run.failed:
        raise InputError(f"{len(run.failed)} recordings could not be replayed, so the results are partial")


def _replay(run: "Run", settings: Settings, address: str, workers: int) -> None:
    from shallowstream_ros.evaluation.fingerprints import fingerprints, with_models_named

    settings = with_models_named(settings)
    run.start(Provenance(settings.model_dump(mode="json"), fingerprints(settings)))
    with _progress(run) as bar:
        run.replay(settings, address, workers, bar.update)


def _live(run: "Run", settings: Settings, node: str, remote_access: str) -> None:
    with needing_ros("--live"):
        from shallowstream_ros.evaluation.live import play_and_ask, provenance_of
        from shallowstream_ros.ros.client import Client
        from shallowstream_ros.ros.confinement import reaching

    sources = [source for recordings in run.recordings.values() for source in recordings.open(settings)]
    if len(sources) > 1:
        raise click.UsageError("--live plays one recording, since the node has one memory")
    with reaching(remote_access), Client(node) as client:
        client.wait_until_ready()
        run.start(provenance_of(node))
        with _progress(run) as bar:
            play_and_ask(run, sources[0], client, bar.update)


def _progress(run: "Run") -> tqdm:
    if done := run.tasks(done=True):
        echo(f"Carrying on from {len(done)} earlier results.", err=True)
    return tqdm(desc="questions", total=len(run.tasks(done=False)), leave=False, disable=None)


def _name_what_was_not_run(run: "Run") -> None:
    path = run.journal.folder / "not-run.json"
    if not run.not_run:
        path.unlink(missing_ok=True)
        return
    write_private(path, json.dumps([asdict(each) for each in run.not_run], indent=2).encode())
    by_cause = defaultdict(list)
    for each in run.not_run:
        by_cause[each.cause].append(each)
    for cause, group in by_cause.items():
        names = ", ".join(each.name for each in group[:_NAMED])
        rest = f", and {len(group) - _NAMED} more in {path}" if len(group) > _NAMED else ""
        echo(
            f"Not run, {sum(each.questions for each in group)} questions: {cause} ({names}{rest}).", err=True
        )
