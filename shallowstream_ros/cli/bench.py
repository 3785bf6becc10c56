"""shallowstream bench"""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from tqdm import tqdm

from shallowstream_ros.cli.options import MODEL, needing_ros, settings_options, topic_option
from shallowstream_ros.cli.output import echo, json_option, print_json, print_table, track
from shallowstream_ros.outputs import Output
from shallowstream_ros.serialising import to_json
from shallowstream_ros.settings import NO_MODEL, Settings

if TYPE_CHECKING:
    from shallowstream_ros.benchmarks.speed import Speed

_PATH = click.Path(path_type=Path)
_FLEET_PARTS = ("indexing", "memories", "scoped", "actors")


class _SpeedByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        named = args and args[0] in (*self.commands, "-h", "--help")
        return super().parse_args(ctx, args if named else ["speed", *args])


@click.group("bench", cls=_SpeedByDefault)
def command() -> None:
    """Measure the product against its baselines. With no command, this runs `speed`."""


@command.command()
@click.option(
    "--sizes",
    type=click.IntRange(40, 1_000_000),
    nargs=2,
    default=(4000, 40_000),
    help="Keyframes in the two memories. Default: 4000 40000, which takes 2 GB of temporary disk.",
)
@click.option("--frames", type=click.IntRange(1), default=120, help="Frames to time at the size budget.")
@settings_options(*MODEL)
@json_option
def growth(sizes: tuple[int, int], frames: int, settings: Settings, as_json: bool) -> None:
    """Time each kind of request, and a new frame at the size budget, in a small memory and a large one."""
    from shallowstream_ros.benchmarks.growth import bench_growth

    result = bench_growth(settings, sizes, frames)
    if as_json:
        print_json(result)
        return
    rows = [("ms", *(f"{size:,} keyframes" for size in sizes), "ratio")]
    for name, times in result.milliseconds.items():
        rows.append((name, *(f"{time:.1f}" for time in times), f"{result.ratios[name]:.2f}"))
    print_table(rows)


@command.command()
@click.argument("sources", metavar="[SOURCE]...", nargs=-1, type=_PATH)
@click.option("--samples", type=click.IntRange(1), default=6, help="Frames on which to time each baseline.")
@click.option(
    "--plot", type=click.Path(dir_okay=False, path_type=Path), help="Save a plot as PNG, SVG or PDF."
)
@click.option("--random-weights", is_flag=True, help="Use the default models' shapes, and download nothing.")
@click.option(
    "--llama-cpp",
    "gguf",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    nargs=2,
    metavar="MODEL PROJECTOR",
    help="Also time the llama-server on the PATH, with these GGUF files.",
)
@topic_option
@settings_options(*MODEL, "prefill", "preset", "context_frames", "max_rate", "max_evidence")
@json_option
def speed(
    sources: tuple[Path, ...],
    samples: int,
    plot: Path | None,
    random_weights: bool,
    gguf: tuple[Path, Path] | None,
    topics: tuple[str, ...],
    settings: Settings,
    as_json: bool,
) -> None:
    """Time indexing and answering, on your footage or on a synthetic moving camera."""
    from shallowstream_ros.benchmarks.scenes import panning
    from shallowstream_ros.benchmarks.speed import Footage, bench_speed
    from shallowstream_ros.benchmarks.speed_plot import is_plot, save_plot
    from shallowstream_ros.inputs.source import open_source

    if plot and (plot.suffix.lower() not in (".png", ".svg", ".pdf") or not plot.parent.is_dir()):
        raise click.BadParameter(
            "give a .png, .svg or .pdf file in a folder that exists", param_hint="--plot"
        )
    output = Output(plot, "a plot of this benchmark", is_plot) if plot else None
    footage: dict[str, Footage] = {str(path): open_source(path, topics).frames for path in sources}
    if not footage:
        moving = panning(4)
        footage["synthetic moving camera"] = lambda: moving
    with _weights(settings, random_weights) as chosen:
        result = bench_speed(footage, chosen, samples, track, gguf)
    if as_json:
        print_json({**to_json(result), "random_weights": chosen is not settings})
    else:
        _print_speed(result)
    if output:
        save_plot(result, output)


@command.command()
@click.argument("source", required=False, type=_PATH)
@click.option("--questions", type=_PATH, help="A questions file about SOURCE. Default: on the photographs.")
@click.option(
    "--size",
    "sizes",
    type=int,
    multiple=True,
    default=(10_000, 100_000),
    help="Keyframes. Default: 10000 and 100000.",
)
@topic_option
@settings_options(*MODEL, "search_budget")
@json_option
def index(
    source: Path | None,
    questions: Path | None,
    sizes: tuple[int, ...],
    topics: tuple[str, ...],
    settings: Settings,
    as_json: bool,
) -> None:
    """Time the index at scale, on synthetic video made from the keys of SOURCE or of photographs."""
    from shallowstream_ros.benchmarks.index import bench_index
    from shallowstream_ros.benchmarks.index.real_keys import real_keys
    from shallowstream_ros.evaluation.questions import read_questions
    from shallowstream_ros.inputs.source import open_source

    texts = [q.question for q in read_questions(questions) if q.kind != "present"] if questions else []
    frames = track(open_source(source, topics).frames(), "frames") if source else None
    keys, probes, seconds = real_keys(frames, texts, settings)
    with tqdm(bar_format="{desc} {elapsed}", leave=False, disable=None) as bar:
        result = bench_index(
            keys,
            probes,
            sizes,
            seconds_per_keyframe=seconds,
            budget=settings.search_budget,
            progress=bar.set_description_str,
        )
    _print(result, as_json)


@command.command()
@click.argument("sources", metavar="[SOURCE]...", nargs=-1, type=_PATH)
@click.option(
    "--only",
    "parts",
    type=click.Choice(_FLEET_PARTS),
    multiple=True,
    default=_FLEET_PARTS,
    help="Measure only this. Default: all four.",
)
@click.option(
    "--memories",
    type=click.IntRange(1, 100_000),
    multiple=True,
    default=(10, 100, 1000),
    help="Small memories in a fleet. Default: 10, 100 and 1000.",
)
@click.option(
    "--keyframes",
    type=click.IntRange(2),
    default=1_000_000,
    help="In the fleet over actors. Default: a million.",
)
@click.option("--workers", type=click.IntRange(1, 256), default=2, help="Actors. Default: 2.")
@settings_options("model", "glance_model", "profile", "device", "exact", "prefill", "search_budget")
@json_option
def fleet(
    sources: tuple[Path, ...],
    parts: tuple[str, ...],
    memories: tuple[int, ...],
    keyframes: int,
    workers: int,
    settings: Settings,
    as_json: bool,
) -> None:
    """Time one and two workers on these recordings or made-up ones, and searches of synthetic fleets."""
    from shallowstream_ros.benchmarks.fleet import (
        LARGE,
        SMALL,
        bench_indexing,
        bench_scoping,
        bench_searching,
    )
    from shallowstream_ros.benchmarks.index.real_keys import real_keys
    from shallowstream_ros.inputs.recordings import recordings

    result: dict[str, object] = {}
    with tqdm(bar_format="{desc} {elapsed}", leave=False, disable=None) as bar:
        show, budget = bar.set_description_str, settings.search_budget
        if "indexing" in parts:
            result["indexing"] = bench_indexing([p for s in sources for p in recordings(s)], settings, show)
        if {"memories", "actors"}.intersection(parts):
            keys, probes, _ = real_keys(None, [], settings.replace(prefill="lazy"))
        if "memories" in parts:
            result["memories"] = bench_searching(keys, probes, memories, SMALL, 0, budget, show)
        if "scoped" in parts:
            result["scoped"] = bench_scoping(settings, max(memories), min(keyframes, 3600), show)
        if "actors" in parts:
            count = max(keyframes // LARGE, 2)
            (result["actors"],) = bench_searching(
                keys, probes, [count], keyframes // count, workers, budget, show
            )
    _print(result, as_json)


@command.command()
@click.argument("source", type=_PATH)
@topic_option
@settings_options("model", "device", "threads", "preset")
@json_option
def drift(source: Path, topics: tuple[str, ...], settings: Settings, as_json: bool) -> None:
    """Compare the tower's shortcuts with a whole pass, on one frame a second of one camera."""
    from shallowstream_ros.benchmarks.drift import measure_drift
    from shallowstream_ros.evaluation.footage import each_second
    from shallowstream_ros.inputs.source import open_source
    from shallowstream_ros.model.loading import find_checkpoint, load_backbone
    from shallowstream_ros.settings import DEFAULT_MODEL

    frames = open_source(source, open_source(source, topics).cameras[:1]).frames()
    backbone = load_backbone(find_checkpoint(settings.model or DEFAULT_MODEL), settings)
    pictures = (seen.picture for _, seen in track(each_second(frames, settings), "frames"))
    _print(measure_drift(backbone, pictures), as_json)


@command.command()
@click.argument("source", type=_PATH)
@click.argument("conditions", type=_PATH)
@topic_option
@settings_options(*MODEL, "preset")
@json_option
def watches(
    source: Path, conditions: Path, topics: tuple[str, ...], settings: Settings, as_json: bool
) -> None:
    """Score watches. CONDITIONS is a questions file whose spans are the true episodes."""
    from shallowstream_ros.benchmarks.watching import score_watches
    from shallowstream_ros.engine.memory import VisualMemory
    from shallowstream_ros.evaluation.questions import read_questions
    from shallowstream_ros.inputs.source import open_source

    labelled, opened = read_questions(conditions), open_source(source, topics)
    with VisualMemory(settings) as memory:
        _print(score_watches(memory, track(opened.frames(), "frames", opened.frame_count), labelled), as_json)


@command.command()
@click.option("--seconds", type=float, default=1200.0, help="Default: 20 minutes.")
@click.option("--cameras", type=click.IntRange(1, 16), default=4, help="Default: 4.")
@click.option("--questions/--no-questions", default=True, help="Without them, it only indexes.")
@settings_options(*MODEL, "prefill", "cpu_share", "preset", "max_rate", "max_size_mb")
@json_option
def soak(seconds: float, cameras: int, questions: bool, settings: Settings, as_json: bool) -> None:
    """Load a node of its own, on loopback, with moving 720p cameras and a question every 10 s."""
    with needing_ros("the soak"):
        from shallowstream_ros.ros.tools.soak import soak as run_soak

    with tqdm(total=round(seconds), unit="s", leave=False, disable=None) as bar:
        result = run_soak(
            seconds,
            settings.model_dump(exclude_unset=True),
            lambda now: bar.update(int(now) - bar.n),
            cameras,
            questions,
        )
    _print(result, as_json)


@command.command()
@click.option(
    "--points", type=click.IntRange(1000, 2_000_000), default=300_000, help="In each cloud, at 10 Hz."
)
@click.option("--point-bytes", type=click.IntRange(12, 64), default=20, help="Default: 20, as a RealSense's.")
@click.option(
    "--seconds", type=click.FloatRange(1, 600), default=15, help="The length of each of seven spells."
)
@settings_options(*MODEL)
@json_option
def cloud(points: int, point_bytes: int, seconds: float, settings: Settings, as_json: bool) -> None:
    """Measure the CPU time that a point cloud adds to a node, in percent of one core."""
    with needing_ros("bench cloud"):
        from shallowstream_ros.ros.tools.cloud_cost import cloud_cost

    _print(cloud_cost(points, point_bytes, seconds, settings.model_dump(exclude_unset=True)), as_json)


@command.command()
@click.option("--keyframes", type=click.IntRange(100, 1_000_000), default=40_000, help="Default: 40000.")
@json_option
def corrections(keyframes: int, as_json: bool) -> None:
    """Time how long a jump of the map, and an optimised path, hold up frames and questions."""
    from shallowstream_ros.benchmarks.corrections import bench_corrections

    _print(bench_corrections(keyframes), as_json)


@command.command()
@click.option(
    "--things", "count", type=click.IntRange(300, 200_000), default=100_000, help="Default: 100000."
)
@json_option
def things(count: int, as_json: bool) -> None:
    """Time a search of synthetic things against a plain scan, and measure the disk that one thing takes."""
    from shallowstream_ros.benchmarks.things import bench_things

    _print(bench_things(count), as_json)


@command.command()
@click.option("--keyframes", type=click.IntRange(20, 1_000_000), default=40_000, help="Default: 40000.")
@click.option("--things", "count", type=click.IntRange(1, 200_000), default=10_000, help="Default: 10000.")
@click.option(
    "--seconds", type=click.FloatRange(1, 600), default=20, help="Of each spell in which CPU is counted."
)
@settings_options("model", "glance_model", "device", "threads")
@json_option
def page(keyframes: int, count: int, seconds: float, settings: Settings, as_json: bool) -> None:
    """Time the page's views in Chromium, on a node with a large memory, and what an open page costs it."""
    with needing_ros("bench page"):
        from shallowstream_ros.benchmarks.page import bench_page

    with tqdm(bar_format="{desc} {elapsed}", leave=False, disable=None) as bar:
        result = bench_page(settings, keyframes, count, seconds, bar.set_description_str)
    _print(result, as_json)


@contextmanager
def _weights(settings: Settings, random: bool) -> Iterator[Settings]:
    """Yield the settings, with random weights if they are asked for."""
    from shallowstream_ros.benchmarks.random_weights import save_random_siglip, save_random_smolvlm
    from shallowstream_ros.encoders.profile import BESIDE_WEIGHTS, fingerprint
    from shallowstream_ros.evaluation.calibration import calibrate
    from shallowstream_ros.evaluation.footage import packaged_views
    from shallowstream_ros.model.loading import load_backbone

    if not random:
        yield settings
        return
    echo("Running on random weights of the default models' shapes.", err=True)
    with tempfile.TemporaryDirectory() as name:
        folder = save_random_smolvlm(Path(name))
        made = calibrate(
            load_backbone(folder, settings), "random", fingerprint(folder), packaged_views()[::5], (), track
        )
        (folder / BESIDE_WEIGHTS).write_bytes(made.profile.to_bytes())
        glance = NO_MODEL if settings.glance_model == NO_MODEL else save_random_siglip(folder / "glance")
        yield settings.replace(model=name, glance_model=str(glance), profile="")


def _print(result: object, as_json: bool) -> None:
    def rows(name: str, value: Any) -> Iterator[tuple[str, object]]:
        if isinstance(value, dict):
            for key, item in value.items():
                yield from rows(f"{name} {key}".strip(), item)
        elif isinstance(value, list):
            for number, item in enumerate(value, 1):
                yield from rows(f"{name} {number}", item)
        else:
            yield name, round(value, 4) if isinstance(value, float) else value

    if as_json:
        print_json(result)
    else:
        print_table(list(rows("", to_json(result))))


def _print_speed(result: "Speed") -> None:
    from shallowstream_ros.benchmarks.speed import LLAMA_CPP, PRODUCT, REFERENCE

    echo(f"{result.device}, {result.threads} threads, {result.precision}. Ratios are against: {REFERENCE}.\n")
    stages = next(iter(result.indexing.values())).stages_ms
    peers = [LLAMA_CPP] if LLAMA_CPP in result.methods else []
    table: list[Any] = [("ms for a second of video", "seconds", "keyframes", "ratio", *peers, "all", *stages)]
    lazy = {f"{name}, lazy": run for name, run in result.lazy_indexing.items()}
    for name, run in {**result.indexing, **lazy}.items():
        costs = (f"{ms:.1f}" for ms in (run.cost_ms, *run.stages_ms.values()))
        ratios = [run.ratio, *(result.methods[peer].index_ms / run.cost_ms for peer in peers)]
        table.append((name, run.video_seconds, run.keyframes, *(f"{ratio:.1f}x" for ratio in ratios), *costs))
    print_table(table)
    echo()
    measures = {
        "index_ms": "indexing",
        "first_token_ms": "first token",
        "end_to_end_ms": "10 s and a question",
    }
    print_table(
        [("ms", *measures.values())]
        + [
            (name, *(f"{getattr(method, field):.0f}" for field in measures))
            for name, method in result.methods.items()
        ]
    )
    for title, runs in (("a glance", result.glance_runtimes), ("a detection", result.detector_runtimes)):
        if runs:
            echo()
            rows = [(name, f"{run.ms:.0f}", f"{run.agreement:.4f}") for name, run in runs.items()]
            print_table([(title, "ms", "agreement with fp32"), *rows])
    echo(
        f"\nIndexing {result.index_ratio:.1f}x, first token {result.first_token_ratio:.1f}x, "
        f"10 s and a question {result.end_to_end_ratio:.1f}x.\n"
        f"Decoding {result.tokens_ratio:.1f}x: {result.tokens_per_second:.1f} tokens a second, "
        f"against {result.reference_tokens_per_second:.1f}.\n"
        f"A whole tower pass uses {result.tower_share_of_matrix:.0%} of the "
        f"{result.matrix_gflops:.0f} GFLOP/s that one large matrix product reaches here."
    )
    if result.glance_share_of_matrix:
        echo(f"A glance uses {result.glance_share_of_matrix:.0%} of that rate in its own precision.")
    for peer in result.missing:
        echo(f"Not run: {peer}.")
    for field, title in measures.items():
        for name, method in result.methods.items():
            if (lead := getattr(result.methods[PRODUCT], field) / getattr(method, field)) > 1:
                echo(f"On {title}, {name} wins by {lead:.1f}x.")
