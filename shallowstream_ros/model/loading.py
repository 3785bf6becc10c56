"""Finds a checkpoint by name or folder, and loads it as the family that its config names."""

import json
import sys
from collections.abc import Collection
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shallowstream_ros.errors import ModelError
from shallowstream_ros.faults import first_line
from shallowstream_ros.settings import Settings

if TYPE_CHECKING:
    from shallowstream_ros.model.backbone import Backbone
    from shallowstream_ros.model.compute import Compute
    from shallowstream_ros.model.detr import Detr
    from shallowstream_ros.model.glance import GlanceModel

# A config's model_type, which is also the family's file, and the class in that file.
FAMILIES = {"smolvlm": "SmolVLM", "qwen3_vl": "Qwen3VL", "llava_onevision": "LlavaOneVision"}
GLANCE_FAMILIES = ("siglip",)  # SigLIP 2's fixed-size checkpoints have this type too
DETECTOR_FAMILIES = ("detr",)

_SMALL_FILES = ["*.json", "*.txt", "*.jinja"]


def find_checkpoint(name: str, families: Collection[str] = FAMILIES, download: bool = True) -> Path:
    """Return a supported model's folder, downloading it only if it is not on this machine."""
    folder = Path(name).expanduser()
    if not folder.is_dir():
        folder = _from_hub(name, families, download)
    _family(folder, name, families)
    if not _has_weights(folder):
        raise ModelError(f"model '{name}' lacks its .safetensors weights; other formats are not loaded")
    return folder


def choose_compute(settings: Settings) -> "Compute":
    import torch

    from shallowstream_ros.model.compute import Compute

    if settings.threads:
        torch.set_num_threads(settings.threads)
    return Compute.choose(settings.device, settings.exact)


def loads_in_fp32(folder: Path, compute: "Compute") -> bool:
    """Only such a backbone may load beside other work: transformers sets torch's default type meanwhile."""
    import torch

    config = _read_json(folder / "config.json")
    return compute.dtype == torch.float32 or config.get("dtype", config.get("torch_dtype")) == "float32"


def load_backbone(folder: Path, settings: Settings) -> "Backbone":
    """Load a checkpoint onto the device that the settings name."""
    _require_torch_support()
    import torch
    from transformers import AutoModelForImageTextToText
    from transformers.utils import logging

    from shallowstream_ros.model.chat import Chat
    from shallowstream_ros.model.shortcuts import PRESETS

    compute = choose_compute(settings)
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    family = family_of(folder)
    loader: Any = AutoModelForImageTextToText
    try:
        model, report = loader.from_pretrained(
            folder,
            dtype=torch.float32 if loads_in_fp32(folder, compute) else compute.dtype,
            use_safetensors=True,
            trust_remote_code=False,
            output_loading_info=True,
        )
        missing = set(report["missing_keys"])
        # LLaVA-OneVision-0.5B ties these only in its text config, which transformers 5.0 overlooks.
        if "lm_head.weight" in missing and _text_config(folder).get("tie_word_embeddings"):
            model.lm_head.weight = model.get_input_embeddings().weight
            missing.remove("lm_head.weight")
        if missing:
            raise ModelError(f"the checkpoint in {folder} lacks weights, such as {min(missing)}")
        shortcuts = None if settings.exact else PRESETS[settings.preset]
        backbone: Backbone = family(
            model.requires_grad_(False), Chat(folder), image_options(folder), compute, shortcuts
        )
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"cannot load the model in {folder}: {first_line(error)}") from error
    return backbone


def load_glance(folder: Path, settings: Settings) -> "GlanceModel":
    from shallowstream_ros.model.glance import GlanceModel
    from shallowstream_ros.model.shortcuts import PRESETS

    compute = choose_compute(settings).for_small_models()
    try:
        # A glance is cheap as it is, and merging its patches would cost much of what it finds.
        return GlanceModel(
            folder, image_options(folder), compute, None if settings.exact else PRESETS["default"]
        )
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"cannot load the glance model in {folder}: {first_line(error)}") from error


def load_detector(folder: Path, settings: Settings) -> "Detr":
    from shallowstream_ros.model.detr import Detr

    try:
        return Detr(folder, choose_compute(settings))
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(f"cannot load the detector in {folder}: {first_line(error)}") from error


def is_glance_model(folder: Path) -> bool:
    return _read_json(folder / "config.json").get("model_type") in GLANCE_FAMILIES


def family_of(folder: Path) -> Any:
    """Return the class that implements `Backbone` for a checkpoint."""
    kind = _family(folder, str(folder))
    return getattr(import_module(f"shallowstream_ros.model.{kind}"), FAMILIES[kind])


def _from_hub(name: str, families: Collection[str], download: bool) -> Path:
    from huggingface_hub import try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(name, "config.json")
        if isinstance(cached, str) and _is_whole(Path(cached).parent):
            return Path(cached).parent
        if not download:
            raise ModelError(f"model '{name}' is not on this machine, and is downloaded only if you name it")
        return _download(name, families)
    except ModelError:
        raise
    except Exception as error:
        raise ModelError(
            f"model '{name}' is not a folder and cannot be downloaded from Hugging Face: {first_line(error)}"
        ) from error


def _download(name: str, families: Collection[str]) -> Path:
    """Show one line with the size, and on a terminal a bar for each file of weights."""
    from huggingface_hub import hf_hub_download, snapshot_download

    # The config comes first, so that an unsupported model is refused before gigabytes are fetched.
    folder = Path(snapshot_download(name, allow_patterns=_SMALL_FILES, tqdm_class=_bar(shown=False)))
    _family(folder, name, families)
    commit = folder.name
    files = snapshot_download(
        name, revision=commit, allow_patterns="*.safetensors", dry_run=True, tqdm_class=_bar(shown=False)
    )
    if size := sum(file.file_size or 0 for file in files if file.will_download):
        print(f"Downloading {name} ({size / 1e9:.1f} GB)", file=sys.stderr)
    for file in files:
        hf_hub_download(name, file.filename, revision=commit, tqdm_class=_bar(shown=True))
    return folder


def _bar(shown: bool) -> Any:
    """The hub's own bars go off for good with those of transformers, once a model has loaded."""
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *arguments: Any, name: str = "", **options: Any) -> None:
            options.update(desc=None, disable=None if shown else True, leave=False)
            super().__init__(*arguments, **options)

    return Bar


def _is_whole(folder: Path) -> bool:
    reads_text = _read_json(folder / "config.json").get("model_type") not in DETECTOR_FAMILIES
    if reads_text and not any(folder.glob("tokenizer*")):
        return False
    return _has_weights(folder) and any(folder.glob("*processor_config.json"))


def _has_weights(folder: Path) -> bool:
    if (index := folder / "model.safetensors.index.json").exists():
        return all((folder / shard).exists() for shard in set(_read_json(index)["weight_map"].values()))
    return (folder / "model.safetensors").exists()


def _family(folder: Path, name: str, families: Collection[str] = FAMILIES) -> str:
    config = _read_json(folder / "config.json")
    kind = str(config.get("model_type"))
    if kind not in families:
        raise ModelError(f"model '{name}' has the architecture '{kind}'; supported are {', '.join(families)}")
    if config.get("quantization_config"):
        raise ModelError(f"model '{name}' is quantised, which is not supported; use its unquantised release")
    return kind


def _text_config(folder: Path) -> dict[str, Any]:
    return dict(_read_json(folder / "config.json").get("text_config", {}))


def _require_torch_support() -> None:
    """Beside a torch that is too old for it, transformers claims that there is none."""
    import torch
    import transformers

    if not transformers.is_torch_available():
        raise ModelError(
            f"transformers {transformers.__version__} does not work with torch {torch.__version__}; "
            "`shallowstream doctor` prints the command that mends it"
        )


def image_options(folder: Path) -> dict[str, Any]:
    """Return the image processor's settings, which newer checkpoints nest in the processor's."""
    if (path := folder / "preprocessor_config.json").exists():
        return _read_json(path)
    return dict(_read_json(folder / "processor_config.json")["image_processor"])


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_text(encoding="utf-8")))
    except (OSError, ValueError, TypeError) as error:
        raise ModelError(f"cannot read the model's {path.name}: {first_line(error)}") from error
