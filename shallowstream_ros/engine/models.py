"""Loads the models that a memory was made with."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from shallowstream_ros.encoders.profile import Profile, find_profile, fingerprint
from shallowstream_ros.encoders.scorers import fit_vote
from shallowstream_ros.encoders.shallow import ShallowEncoder
from shallowstream_ros.errors import ModelError
from shallowstream_ros.metrics import Metrics
from shallowstream_ros.model.backbone import Backbone
from shallowstream_ros.model.compute import Compute
from shallowstream_ros.model.loading import find_checkpoint, load_backbone
from shallowstream_ros.model.prefill import Shallow
from shallowstream_ros.settings import DEFAULT_MODEL, Settings
from shallowstream_ros.steps import finish
from shallowstream_ros.store.store import Store


@dataclass(frozen=True)
class Models:
    """All that has weights. None of it knows of a memory."""

    backbone: Backbone
    profile: Profile
    shallow: ShallowEncoder

    @property
    def compute(self) -> Compute:
        return self.backbone.decoder.compute


def load_models(store: Store, settings: Settings, metrics: Metrics) -> Models:
    backbone, profile = _load_backbone(store, settings)
    window = profile.context_frames if settings.context_frames < 0 else settings.context_frames
    return Models(backbone, profile, ShallowEncoder(backbone, profile, window, metrics))


def _load_backbone(store: Store, settings: Settings) -> tuple[Backbone, Profile]:
    """A memory keeps the profile that it was started with, and refuses another model."""
    where, owner = store.database.folder, store.model(ShallowEncoder.name)
    name = settings.model or owner or DEFAULT_MODEL
    try:
        folder = find_checkpoint(name)
    except ModelError as error:
        raise ModelError(
            f"{error}; the memory in {where} was made with '{owner}'" if owner else str(error)
        ) from error
    if stored := store.profile(ShallowEncoder.name):
        kept = Profile.from_bytes(stored, f"the profile in {where}")
        if kept.fingerprint != fingerprint(folder):
            raise ModelError(
                f"the memory in {where} was made with '{owner}', and cannot be used with '{name}'"
            )
        return load_backbone(folder, settings), kept
    profile = find_profile(name, settings.profile)
    backbone = load_backbone(folder, settings)
    profile = profile or _published_profile(backbone, name, fingerprint(folder))
    data = profile.to_bytes()
    if not store.database.read_only:
        store.adopt(
            ShallowEncoder.name, str(folder.resolve()) if Path(name).expanduser().is_dir() else name, data
        )
    return backbone, Profile.from_bytes(data, name)


def _published_profile(backbone: Backbone, name: str, identity: str) -> Profile:
    """The vote needs no calibration, only the keys' scale, which one picture of random patches gives."""
    assert backbone.published is not None
    depth = min(backbone.published.depth, len(backbone.decoder.layers))
    patches = np.random.RandomState(0).randint(0, 256, (12, 16, 3), dtype=np.uint8)
    picture = np.asarray(cv2.resize(patches, (640, 480)), np.uint8)
    states = finish(Shallow(backbone, depth).frame(finish(backbone.encode([backbone.prepare(picture)]))[0]))
    tensors = fit_vote(backbone.decoder, [states])
    return Profile(name, identity, depth, backbone.published.context_frames, "vote", "logit", tensors=tensors)
