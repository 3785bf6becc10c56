"""shallowstream score"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from shallowstream_ros.cli.output import echo, json_option, print_json, print_table

if TYPE_CHECKING:
    from shallowstream_ros.evaluation.costs import Cost
    from shallowstream_ros.evaluation.formats.benchmark import TaskScore
    from shallowstream_ros.evaluation.results import Result
    from shallowstream_ros.evaluation.scores import Scores


@click.command("score")
@click.argument("path", metavar="RESULTS", type=click.Path(path_type=Path))
@json_option
def command(path: Path, as_json: bool) -> None:
    """Score the results of `eval` again, with their baselines and ablations. No model is loaded.

    RESULTS may also be a folder of OVO-Bench's own result files, from any model.
    """
    from shallowstream_ros.evaluation.formats.ovo_bench import score_folder
    from shallowstream_ros.evaluation.journal import method_files
    from shallowstream_ros.evaluation.results import read_results

    path = path.expanduser()
    if path.is_dir():
        tables = {path.resolve().name: score_folder(path)}
        if as_json:
            print_json({"benchmark": tables})
        else:
            _print_benchmark("OVO-Bench", tables)
        return
    results = {}
    for file in (path, *method_files(path)):
        own = read_results(file)
        results[own[0].method or file.stem] = own
    show_scores(results, as_json)


def show_scores(results: dict[str, list["Result"]], as_json: bool, **more: Any) -> None:
    """Print each method's scores. The first method is the one in full. `more` goes into the JSON."""
    from shallowstream_ros.evaluation.formats.reading import own_table
    from shallowstream_ros.evaluation.scores import score

    scores = {method: score(own) for method, own in results.items()}
    tables = {method: table for method, own in results.items() if (table := own_table(own))}
    first = next(iter(results.values()))
    run = first[0].run
    if as_json:
        print_json({"questions": len(first), "run": run, "methods": scores, "benchmark": tables, **more})
        return
    _print_shares(scores)
    if run and tables:
        _print_benchmark(run.benchmark, tables)
    print_costs({method: each.cost for method, each in scores.items()})
    product = next(iter(scores.values()))
    times = [(name, *(f"{ms:.0f}" for ms in (t.p50, t.p95, t.max))) for name, t in product.latencies.items()]
    print_table([("latency", "p50", "p95", "max"), *times])
    echo()
    for method, own in results.items():
        if len(own) != len(first):
            echo(f"{method} has results for only {len(own)} of the {len(first)} questions.")
        if scores[method].errors:
            echo(f"{method} gave no reply to {scores[method].errors} questions; see their `error`.")
    if product.unlabelled:
        echo(f"{product.unlabelled} questions have no label to score them by.")
    if run and run.not_run:
        echo(f"{run.not_run} more questions were not run, and count towards no figure.")


def print_costs(costs: dict[str, "Cost | None"]) -> None:
    rows: list[Sequence[object]] = []
    for method, cost in costs.items():
        if cost:
            figures = (cost.frame_ms, cost.keyframe_ms, cost.first_token_ms, cost.peak_mb, cost.peak_gpu_mb)
            rows.append((method, *(f"{figure:.0f}" if figure else None for figure in figures)))
    if rows:
        print_table(
            [("cost", "frame, ms", "keyframe, ms", "first token, ms", "peak MiB", "on the GPU"), *rows]
        )
        echo()


def _print_shares(scores: dict[str, "Scores"]) -> None:
    product = next(iter(scores.values()))
    if product.shares:
        rows: list[Sequence[object]] = [("percent (95% interval)", "questions", *scores)]
        for name, share in product.shares.items():
            shares = [each.shares.get(name) for each in scores.values()]
            rows.append((name.replace("_", " "), share.count, *shares))
        print_table(rows)
        echo()
    if product.seen_auroc is not None:
        echo(f"seen: AUROC {product.seen_auroc:.2f}\n")
    if product.place_error_m is not None:
        echo(f"place: median error {product.place_error_m:.1f} m\n")


def _print_benchmark(name: str, tables: dict[str, list["TaskScore"]]) -> None:
    percents = [{line.name: f"{line.percent:.2f}" for line in table} for table in tables.values()]
    rows: list[Sequence[object]] = [(name, "questions", *tables)]
    for line in next(iter(tables.values())):
        rows.append((line.name, line.count, *(each.get(line.name) for each in percents)))
    print_table(rows)
    echo()
