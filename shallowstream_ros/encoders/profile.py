"""What calibration found for one model, and where a model's profile is looked for."""

import dataclasses
import hashlib
import json
import os
import shlex
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from shallowstream_ros.errors import ModelError
from shallowstream_ros.faults import first_line
from shallowstream_ros.model.loading import family_of, find_checkpoint

BESIDE_WEIGHTS = "shallowstream_profile.safetensors"
SHIPPED = Path(__file__).with_name("profiles")


@dataclass(frozen=True)
class Profile:
    """Stored as one safetensors file, with the plain fields as JSON in its metadata."""

    model: str
    fingerprint: str
    depth: int
    context_frames: int
    scorer: Literal["centred", "vote", "glance"]
    gate: Literal["probe", "logit"]
    gate_threshold: float = 0.0
    seen_score: float = -1.0
    """The score at which a match is as likely as not to be real."""
    seen_spread: float = 1.0
    """The rise in score that adds one to the logit of that chance."""
    unrelated: float = 0.0
    """The usual cosine between the descriptors of two unrelated frames."""
    tensors: dict[str, Tensor] = field(default_factory=dict, compare=False, repr=False)

    def to_bytes(self) -> bytes:
        plain = {f.name: getattr(self, f.name) for f in dataclasses.fields(self) if f.name != "tensors"}
        tensors = {name: value.half() if value.dim() > 1 else value for name, value in self.tensors.items()}
        contiguous = {name: value.cpu().contiguous() for name, value in tensors.items()}
        return safetensors.torch.save(contiguous, {"profile": json.dumps(plain)})

    @classmethod
    def from_bytes(cls, data: bytes, origin: str) -> "Profile":
        try:
            tensors = {name: value.float() for name, value in safetensors.torch.load(data).items()}
            header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
            return cls(**json.loads(header["__metadata__"]["profile"]), tensors=tensors)
        except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
            raise ModelError(
                f"{origin} is not a profile that this release reads: {first_line(error)}"
            ) from error


def fingerprint(folder: Path) -> str:
    """Identify a checkpoint by a sample of its weights, whatever its name, sharding or precision."""
    samples: dict[str, list[bytes]] = {"embed_tokens.weight": [], "down_proj.weight": [], "fc2.weight": []}
    try:
        for path in folder.glob("model*.safetensors"):
            with safetensors.safe_open(path, "pt") as weights:
                for name in weights.keys():  # noqa: SIM118 - not a dictionary
                    for ending in filter(name.endswith, samples):
                        row = weights.get_slice(name)[:1].bfloat16().view(torch.int16)
                        samples[ending].append(row.numpy().tobytes())
    except (safetensors.SafetensorError, OSError) as error:
        raise ModelError(f"cannot read the weights in {folder}: {first_line(error)}") from error
    return hashlib.sha256(b"".join(row for rows in samples.values() for row in sorted(rows))).hexdigest()[:16]


def user_profiles() -> Path:
    """Return the folder in which `shallowstream calibrate` writes by default."""
    home = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share")
    return home / "shallowstream" / "profiles"


def user_profile_path(model_fingerprint: str) -> Path:
    return user_profiles() / f"{model_fingerprint}.safetensors"


def find_glance_profile(folder: Path) -> Profile | None:
    found = _first_place(folder, fingerprint(folder))
    return Profile.from_bytes(found.read_bytes(), str(found)) if found else None


def _first_place(folder: Path, identity: str) -> Path | None:
    places = [folder / BESIDE_WEIGHTS, user_profile_path(identity), SHIPPED / f"{identity}.safetensors"]
    return next(filter(Path.exists, places), None)


def find_profile(model: str, path: str = "") -> Profile | None:
    """Return the profile at `path`, or else beside the weights, or the user's own, or a shipped one.

    None means that there is none, and that the model's family runs on its published settings.
    """
    folder = find_checkpoint(model)
    identity = fingerprint(folder)
    found = Path(path).expanduser() if path else _first_place(folder, identity)
    if found is None:
        if family_of(folder).published is None:
            command = f"shallowstream calibrate {shlex.quote(model)}"
            raise ModelError(f"model '{model}' has no profile; make one with: {command}")
        return None
    try:
        profile = Profile.from_bytes(found.read_bytes(), str(found))
    except OSError as error:
        raise ModelError(f"cannot read the profile {found}: {error.strerror}") from error
    if profile.fingerprint != identity:
        raise ModelError(f"the profile {found} was made for '{profile.model}', not for '{model}'")
    return profile
