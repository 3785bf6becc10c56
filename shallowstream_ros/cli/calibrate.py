"""shallowstream calibrate"""

from pathlib import Path

import click

from shallowstream_ros.cli.options import settings_options, topic_option
from shallowstream_ros.cli.output import json_option, print_json, track
from shallowstream_ros.settings import Settings

_MOST_VIEWS = 256


@click.command("calibrate")
@click.argument("model")
@click.argument("source", required=False, type=click.Path(path_type=Path))
@click.option(
    "--questions", type=click.Path(path_type=Path), help="Questions with spans in SOURCE, as for eval."
)
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), help="Default: where new memories find it."
)
@topic_option
@settings_options("device", "threads", "exact", "rotation")
@json_option
def command(
    model: str,
    source: Path | None,
    questions: Path | None,
    out: Path | None,
    topics: tuple[str, ...],
    settings: Settings,
    as_json: bool,
) -> None:
    """Make the profile of MODEL, or of a glance model, from your own footage or from packaged photographs.

    No labels are needed. With --questions, it also picks the depth and scorer that find the most.
    """
    from shallowstream_ros.encoders.glance import fit_glance
    from shallowstream_ros.encoders.profile import fingerprint, user_profile_path
    from shallowstream_ros.encoders.samples import packaged_things
    from shallowstream_ros.evaluation.calibration import calibrate
    from shallowstream_ros.evaluation.footage import packaged_views, sample_views
    from shallowstream_ros.evaluation.questions import read_questions
    from shallowstream_ros.inputs.source import open_source
    from shallowstream_ros.model.loading import (
        FAMILIES,
        GLANCE_FAMILIES,
        find_checkpoint,
        is_glance_model,
        load_backbone,
        load_glance,
    )

    if questions and not source:
        raise click.UsageError("--questions needs the SOURCE that its spans refer to")
    labelled = read_questions(questions) if questions else []
    pictures = (
        sample_views(open_source(source, topics), settings, _MOST_VIEWS) if source else packaged_views()
    )
    folder = find_checkpoint(model, [*FAMILIES, *GLANCE_FAMILIES])
    identity = fingerprint(folder)
    out = out or user_profile_path(identity)
    out.parent.mkdir(parents=True, exist_ok=True)
    if is_glance_model(folder):
        if labelled:
            raise click.UsageError("a glance model has no depth or scorer for --questions to choose")
        views = [picture for _, picture in pictures]
        out.write_bytes(
            fit_glance(load_glance(folder, settings), model, identity, views, packaged_things()).to_bytes()
        )
        if as_json:
            print_json({"profile": out, "scorer": "glance"})
        else:
            click.echo(f"Wrote {out}.")
        return
    result = calibrate(load_backbone(folder, settings), model, identity, pictures, labelled, track)
    profile = result.profile
    out.write_bytes(profile.to_bytes())
    if as_json:
        chosen = {"depth": profile.depth, "scorer": profile.scorer, "gate": profile.gate}
        print_json(
            {"profile": out, **chosen, "gate_recall": result.gate_recall, "gate_skip": result.gate_skip}
        )
    else:
        click.echo(f"Wrote {out}: {profile.depth} layers, {profile.scorer} scoring, {profile.gate} gate.")
        click.echo(
            f"Gate, on held-out questions: recall {result.gate_recall:.0%}, skip {result.gate_skip:.0%}."
        )
