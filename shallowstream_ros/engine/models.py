"""Loads the models that a memory was made with."""

import logging
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from shallowstream_ros.encoders.base import Encoder
from shallowstream_ros.encoders.glance import GlanceEncoder, fit_glance
from shallowstream_ros.encoders.names import Names, find_names
from shallowstream_ros.encoders.profile import Profile, find_glance_profile, find_profile, fingerprint
from shallowstream_ros.encoders.samples import packaged_things
from shallowstream_ros.encoders.scorers import fit_vote
from shallowstream_ros.encoders.shallow import ShallowEncoder
from shallowstream_ros.engine import heap
from shallowstream_ros.errors import ModelError
from shallowstream_ros.inputs.photographs import photographs, views
from shallowstream_ros.metrics import Metrics
from shallowstream_ros.model.backbone import Backbone
from shallowstream_ros.model.compute import Compute, why_no_gpu
from shallowstream_ros.model.deferred import Deferred
from shallowstream_ros.model.detr import Detr
from shallowstream_ros.model.glance import GlanceModel
from shallowstream_ros.model.loading import (
    DETECTOR_FAMILIES,
    GLANCE_FAMILIES,
    choose_compute,
    find_checkpoint,
    load_backbone,
    load_detector,
    load_glance,
    loads_in_fp32,
)
from shallowstream_ros.model.ocr import Ocr
from shallowstream_ros.model.prefill import Shallow
from shallowstream_ros.settings import (
    DEFAULT_DETECTOR_MODEL,
    DEFAULT_GLANCE_MODEL,
    DEFAULT_MODEL,
    NO_MODEL,
    Settings,
)
from shallowstream_ros.steps import finish
from shallowstream_ros.store.store import Store

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Models:
    """All that has weights. None of it knows of a memory."""

    compute: Compute
    backbone: Deferred
    profile: Profile
    shallow: ShallowEncoder
    glance: GlanceEncoder | None
    names: Names | None
    """What the glance's crops are called. Without them, no things are kept."""
    detector: Detr | None
    warning: str
    """Why a model that was wanted is missing, or a GPU is not used."""
    ocr: Ocr = field(default_factory=Ocr)
    """It loads its weights when it first reads."""

    @property
    def encoders(self) -> list[Encoder]:
        """The first is the one that makes a new keyframe searchable."""
        return [self.glance, self.shallow] if self.glance else [self.shallow]


def load_models(store: Store, settings: Settings, metrics: Metrics) -> Models:
    compute = choose_compute(settings)
    backbone, profile = _find_backbone(store, settings, compute)
    window = profile.context_frames if settings.context_frames < 0 else settings.context_frames
    glance, names, detector, warning = None, None, None, ""
    owner = store.model(GlanceEncoder.name)
    name = settings.glance_model or owner or DEFAULT_GLANCE_MODEL
    # Most keyframes have only a glance, so without its model nearly every answer would be a false "no".
    needed = f"the memory in {store.folder} is searched with the glance model '{owner}'"
    if name.lower() == NO_MODEL:
        if owner:
            raise ModelError(f"{needed}, so glance_model cannot be none")
    elif owner or not store.database.read_only:  # a reader cannot add glances
        try:
            may_download = bool(settings.glance_model) or name == DEFAULT_GLANCE_MODEL
            folder = find_checkpoint(name, GLANCE_FAMILIES, download=may_download)
        except ModelError as error:
            if owner:
                raise ModelError(f"{error}; {needed}: set glance_model to its name or folder") from error
            if settings.glance_model not in ("", DEFAULT_GLANCE_MODEL):
                raise
            warning = (
                f"running without a glance model, which is slower and finds less; download {name} with "
                f"`shallowstream doctor --download`, or set glance_model to a folder or to none ({error})"
            )
            logger.warning("%s", warning)
        else:
            glance = GlanceEncoder(*_load_glance(store, settings, name, folder), metrics)
            names = find_names(glance.profile.fingerprint, folder)
    if names and not store.database.read_only:
        detector, warning = _load_detector(settings)
    if settings.device == "auto" and (fault := why_no_gpu()):
        warning = warning or f"running on the CPU, since {fault}; `shallowstream doctor` says what to install"
    if glance is None:
        finish(backbone.loaded())
    shallow = ShallowEncoder(backbone, profile, window, metrics)
    return Models(compute, backbone, profile, shallow, glance, names, detector, warning)


def _load_detector(settings: Settings) -> tuple[Detr | None, str]:
    """Return it, or why the default one is missing. Any other that is missing is an error."""
    name = settings.detector_model or DEFAULT_DETECTOR_MODEL
    if name.lower() == NO_MODEL:
        return None, ""
    try:
        folder = find_checkpoint(name, DETECTOR_FAMILIES)
    except ModelError as error:
        if name != DEFAULT_DETECTOR_MODEL:
            raise
        warning = (
            f"running without a detector, which finds fewer things; download {name} with "
            f"`shallowstream doctor --download`, or set detector_model to a folder or to none ({error})"
        )
        logger.warning("%s", warning)
        return None, warning
    return load_detector(folder, settings), ""


def named_weights(settings: Settings) -> list[str]:
    """Return the fingerprints of the models that the settings name. A missing one is refused at its load."""
    found = []
    with suppress(ModelError):
        found += [fingerprint(find_checkpoint(settings.model))] if settings.model else []
        if settings.glance_model.lower() not in ("", NO_MODEL):
            found.append(fingerprint(find_checkpoint(settings.glance_model, GLANCE_FAMILIES)))
    return found


def _load_glance(store: Store, settings: Settings, name: str, folder: Path) -> tuple[GlanceModel, Profile]:
    where, identity = store.folder, fingerprint(folder)
    if stored := store.profile(GlanceEncoder.name):
        kept, owner = (
            Profile.from_bytes(stored, f"the glance's profile in {where}"),
            store.model(GlanceEncoder.name),
        )
        if kept.fingerprint != identity:
            raise ModelError(
                f"the glances in {where} were made with '{owner}', and cannot be used with '{name}'"
            )
        return load_glance(folder, settings), kept
    model = load_glance(folder, settings)
    if (profile := find_glance_profile(folder)) is None:
        pictures = [view for photograph in photographs().values() for view in views(photograph)]
        profile = fit_glance(model, name, identity, pictures, packaged_things())
    store.adopt(GlanceEncoder.name, _lasting(name, folder), profile.to_bytes())
    return model, profile


def _lasting(name: str, folder: Path) -> str:
    """Return a name that still finds a model from another working directory."""
    return str(folder.resolve()) if Path(name).expanduser().is_dir() else name


def _find_backbone(store: Store, settings: Settings, compute: Compute) -> tuple[Deferred, Profile]:
    """A memory keeps the profile that it was started with, and refuses another model."""
    where, owner = store.folder, store.model(ShallowEncoder.name)
    name = settings.model or owner or DEFAULT_MODEL
    try:
        # A memory may be a stranger's, and a download uses the user's token and disk.
        folder = find_checkpoint(name, download=bool(settings.model) or name == DEFAULT_MODEL)
    except ModelError as error:
        if not owner:
            raise
        raise ModelError(
            f"{error}; the memory in {where} was made with '{owner}': set model to its name or folder"
        ) from error
    if stored := store.profile(ShallowEncoder.name):
        kept = Profile.from_bytes(stored, f"the profile in {where}")
        if kept.fingerprint != fingerprint(folder):
            raise ModelError(
                f"the memory in {where} was made with '{owner}', and cannot be used with '{name}'"
            )
        return _deferred(folder, settings, compute), kept
    profile = find_profile(name, settings.profile)
    backbone = _deferred(folder, settings, compute)
    profile = profile or _published_profile(backbone, name, fingerprint(folder))
    data = profile.to_bytes()
    if not store.database.read_only:
        if name != DEFAULT_MODEL:  # a memory must not be bound to a model that cannot be loaded
            finish(backbone.loaded())
        store.adopt(ShallowEncoder.name, _lasting(name, folder), data)
    return backbone, Profile.from_bytes(data, name)


def _deferred(folder: Path, settings: Settings, compute: Compute) -> Deferred:
    def load() -> Backbone:
        backbone = load_backbone(folder, settings)
        heap.trim()
        return backbone

    deferred = Deferred(load)
    if not loads_in_fp32(folder, compute):
        finish(deferred.loaded())
    return deferred


def _published_profile(backbone: Backbone, name: str, identity: str) -> Profile:
    """The vote needs no calibration, only the keys' scale, which one picture of random patches gives."""
    assert backbone.published is not None
    depth = min(backbone.published.depth, len(backbone.decoder.layers))
    patches = np.random.RandomState(0).randint(0, 256, (12, 16, 3), dtype=np.uint8)
    picture = np.asarray(cv2.resize(patches, (640, 480)), np.uint8)
    states = finish(Shallow(backbone, depth).frame(finish(backbone.encode([backbone.prepare(picture)]))[0]))
    tensors = fit_vote(backbone.decoder, [states])
    return Profile(name, identity, depth, backbone.published.context_frames, "vote", "logit", tensors=tensors)
