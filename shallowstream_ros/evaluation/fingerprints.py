"""Finds out which models a replay will use, without loading them."""

from pathlib import Path

from shallowstream_ros.encoders.confidences import file_name, find_confidences
from shallowstream_ros.encoders.profile import find_glance_profile, find_profile, fingerprint
from shallowstream_ros.errors import ModelError
from shallowstream_ros.evaluation.provenance import digest
from shallowstream_ros.fleet.spreading import with_absolute_paths
from shallowstream_ros.model.loading import GLANCE_FAMILIES, find_checkpoint
from shallowstream_ros.settings import DEFAULT_GLANCE_MODEL, DEFAULT_MODEL, NO_MODEL, Settings


def with_models_named(settings: Settings) -> Settings:
    """Name the models that a new memory would take, in a way that holds in any working directory."""
    glance = settings.glance_model or DEFAULT_GLANCE_MODEL
    named = settings.replace(
        model=settings.model or DEFAULT_MODEL,
        glance_model=NO_MODEL if glance.lower() == NO_MODEL else glance,
    )
    return with_absolute_paths(named)


def fingerprints(settings: Settings) -> dict[str, str]:
    """The settings must name their models."""
    weights = fingerprint(find_checkpoint(settings.model))
    found = {"weights": weights}
    if profile := find_profile(settings.model, settings.profile):
        found["profile"] = digest(profile.to_bytes())
    if settings.glance_model != NO_MODEL:
        try:
            folder = find_checkpoint(settings.glance_model, GLANCE_FAMILIES)
        except ModelError as error:  # a memory would go on without it, and give other figures
            raise ModelError(f"{error}; to evaluate without a glance, give --glance-model none") from None
        found["glance_weights"] = fingerprint(folder)
        if profile := find_glance_profile(folder):
            found["glance_profile"] = digest(profile.to_bytes())
    name = file_name(found.get("glance_weights", weights), settings.answerer_model or weights)
    found["confidences"] = digest(find_confidences(name, Path(settings.model)).to_bytes())
    return found
