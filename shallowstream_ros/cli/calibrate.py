"""shallowstream calibrate"""

from pathlib import Path

import click

from shallowstream_ros.cli.options import settings_options, topic_option
from shallowstream_ros.cli.output import echo, json_option, print_json, print_table, track
from shallowstream_ros.errors import InputError
from shallowstream_ros.outputs import Output
from shallowstream_ros.settings import Settings

_MOST_VIEWS = 256


@click.command("calibrate")
@click.argument("model")
@click.argument("source", required=False, type=click.Path(path_type=Path))
@click.option(
    "--questions", type=click.Path(path_type=Path), help="Labelled questions on SOURCE, as for eval."
)
@click.option(
    "--confidences",
    is_flag=True,
    help="Refit the replies' confidences from --questions, and not the profile.",
)
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="Default: where memories find it."
)
@topic_option
@settings_options(
    "device", "threads", "exact", "rotation", "glance_model", "timeout", "answerer_url", "answerer_model"
)
@json_option
def command(
    model: str,
    source: Path | None,
    questions: Path | None,
    confidences: bool,
    out: Path | None,
    topics: tuple[str, ...],
    settings: Settings,
    as_json: bool,
) -> None:
    """Make the profile of MODEL, or of a glance model, from your own footage or from packaged photographs.

    No labels are needed. With --questions, it also picks the depth and scorer that find the most.
    """
    if questions and not source:
        raise click.UsageError("--questions needs the SOURCE that its labels refer to")
    if not confidences:
        _make_profile(model, source, questions, out, topics, settings, as_json)
    elif source and questions:
        _refit_confidences(source, questions, out, topics, settings.replace(model=model), as_json)
    else:
        raise click.UsageError("--confidences needs a SOURCE and its --questions")


def _refit_confidences(
    source: Path,
    questions: Path,
    out: Path | None,
    topics: tuple[str, ...],
    settings: Settings,
    as_json: bool,
) -> None:
    from shallowstream_ros.encoders.profile import user_profiles
    from shallowstream_ros.engine.memory import VisualMemory
    from shallowstream_ros.evaluation.questions import read_questions
    from shallowstream_ros.evaluation.refitting import LEAST_EXAMPLES, refit
    from shallowstream_ros.inputs.source import open_recording

    labelled = read_questions(questions)
    recording = open_recording(source, settings, topics)
    with VisualMemory(settings) as memory:
        path = out or user_profiles() / memory.engine.parts.confidences_name
        output = Output(path, "a file of confidences", lambda start: b'"first_look"' in start[:32])
        memory.index(track(recording.frames(), "frames", recording.frame_count), recording.fingerprint)
        fitted, fits = refit(memory, labelled, track)
    if not fits:
        raise InputError(
            f"{questions} is too little to fit on: a kind of reply needs {LEAST_EXAMPLES} labelled examples, "
            "with both right and wrong ones among them"
        )
    output.write(fitted.to_bytes())
    if as_json:
        lines = {name: {"examples": fit.line.examples, "auroc": fit.auroc} for name, fit in fits.items()}
        print_json({"confidences": path, "lines": lines})
    else:
        rows = [(name.replace("_", " "), fit.line.examples, f"{fit.auroc:.2f}") for name, fit in fits.items()]
        print_table([("refitted", "examples", "AUROC, held out"), *rows])
        echo(f"Wrote {path}.")


def _make_profile(
    model: str,
    source: Path | None,
    questions: Path | None,
    out: Path | None,
    topics: tuple[str, ...],
    settings: Settings,
    as_json: bool,
) -> None:
    from shallowstream_ros.encoders.glance import GlanceEncoder, fit_glance
    from shallowstream_ros.encoders.names import fit_names, names_file
    from shallowstream_ros.encoders.profile import fingerprint, user_profile_path
    from shallowstream_ros.encoders.samples import packaged_things
    from shallowstream_ros.evaluation.calibration import calibrate
    from shallowstream_ros.evaluation.footage import packaged_views, sample_views
    from shallowstream_ros.evaluation.questions import read_questions
    from shallowstream_ros.inputs.source import open_source
    from shallowstream_ros.metrics import Metrics
    from shallowstream_ros.model.loading import (
        FAMILIES,
        GLANCE_FAMILIES,
        find_checkpoint,
        is_glance_model,
        load_backbone,
        load_glance,
    )

    labelled = read_questions(questions) if questions else []
    pictures = (
        sample_views(open_source(source, topics), settings, _MOST_VIEWS) if source else packaged_views()
    )
    folder = find_checkpoint(model, [*FAMILIES, *GLANCE_FAMILIES])
    identity = fingerprint(folder)
    out = out or user_profile_path(identity)
    output = Output(out, "a profile", lambda start: b'"__metadata__":{"profile"' in start)
    if is_glance_model(folder):
        if labelled:
            raise click.UsageError("a glance model has no depth or scorer for --questions to choose")
        views = [picture for _, picture in pictures]
        glance = load_glance(folder, settings)
        glance_profile = fit_glance(glance, model, identity, views, packaged_things())
        output.write(glance_profile.to_bytes())
        names = Output(
            out.with_name(names_file(identity)), "a file of names", lambda start: b'{"names"' in start
        )
        names.write(fit_names(GlanceEncoder(glance, glance_profile, Metrics())).to_bytes())
        if as_json:
            print_json({"profile": out, "scorer": "glance"})
        else:
            echo(f"Wrote {out}.")
        return
    result = calibrate(load_backbone(folder, settings), model, identity, pictures, labelled, track)
    profile = result.profile
    output.write(profile.to_bytes())
    if as_json:
        chosen = {"depth": profile.depth, "scorer": profile.scorer, "gate": profile.gate}
        print_json(
            {"profile": out, **chosen, "gate_recall": result.gate_recall, "gate_skip": result.gate_skip}
        )
    else:
        echo(f"Wrote {out}: {profile.depth} layers, {profile.scorer} scoring, {profile.gate} gate.")
        echo(f"Gate, on held-out questions: recall {result.gate_recall:.0%}, skip {result.gate_skip:.0%}.")
