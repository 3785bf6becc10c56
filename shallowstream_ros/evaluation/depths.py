"""Profiles at other depths than a model's own, for the ablations."""

import gc
from importlib.metadata import version
from pathlib import Path

from shallowstream_ros.encoders.profile import Profile, fingerprint, user_profiles
from shallowstream_ros.errors import InvalidError
from shallowstream_ros.evaluation.calibration import calibrate
from shallowstream_ros.evaluation.footage import packaged_views
from shallowstream_ros.evaluation.methods import FULL_DEPTH
from shallowstream_ros.model.loading import find_checkpoint, load_backbone
from shallowstream_ros.outputs import write_private
from shallowstream_ros.settings import Settings


def profile_at(depth: int, settings: Settings) -> Path:
    """Return the model's profile at a depth. It is fitted once, on the packaged photographs, and kept."""
    folder = find_checkpoint(settings.model)
    identity = fingerprint(folder)
    name = "full" if depth == FULL_DEPTH else depth
    path = user_profiles() / f"{identity}-depth-{name}-{version('shallowstream_ros')}.safetensors"
    if not path.exists():
        write_private(path, _fitted(depth, folder, identity, settings).to_bytes())
        gc.collect()  # the model that it was fitted with must not count towards a run's peak memory
    return path


def _fitted(depth: int, folder: Path, identity: str, settings: Settings) -> Profile:
    backbone = load_backbone(folder, settings)
    layers = len(backbone.decoder.layers)
    if depth > layers:
        raise InvalidError(f"there is no depth-{depth}: '{settings.model}' has {layers} layers")
    depth = layers if depth == FULL_DEPTH else depth
    return calibrate(backbone, settings.model, identity, packaged_views(), depth=depth).profile
