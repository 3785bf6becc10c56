"""A checkpoint with random weights and a tokenizer of single bytes, for where real ones cannot be had."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

NORMALISATION = {"image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5]}
_BYTES = 256
_CHAT_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
_SMOLVLM_TEMPLATE = (
    "<|im_start|>{% for turn in messages %}{{ turn.role.title() }}:"
    "{{ '' if turn.content[0].type == 'image' else ' ' }}"
    "{% for part in turn.content %}{{ part.text if part.type == 'text' else '<image>' }}{% endfor %}"
    "{{ '<end_of_utterance>\\n' }}{% endfor %}{{ 'Assistant:' if add_generation_prompt }}"
)

# The default model's shapes.
_TEXT = {
    "vocab_size": 49280,
    "hidden_size": 960,
    "intermediate_size": 2560,
    "num_hidden_layers": 32,
    "num_attention_heads": 15,
    "num_key_value_heads": 5,
    "max_position_embeddings": 8192,
}
_VISION = {
    "hidden_size": 768,
    "intermediate_size": 3072,
    "num_hidden_layers": 12,
    "num_attention_heads": 12,
    "image_size": 512,
    "patch_size": 16,
}


def save_random_smolvlm(
    folder: Path, text: dict[str, Any] = _TEXT, vision: dict[str, Any] = _VISION, seed: int = 0
) -> Path:
    """Save a SmolVLM2 as a user's folder would hold it."""
    special = ["<fake_token_around_image>", "<global-img>", "<image>", "<end_of_utterance>"]
    ids = save_tokenizer(folder, special, "<end_of_utterance>", _SMOLVLM_TEMPLATE)
    configure: Any = transformers.SmolVLMConfig
    config = configure(
        text_config={**text, "model_type": "llama", "rope_theta": 1e5, "pad_token_id": ids["<|im_end|>"]},
        vision_config=vision,
        scale_factor=4,
        image_token_id=ids["<image>"],
        pad_token_id=ids["<|im_end|>"],
        tie_word_embeddings=False,
    )
    save_model(folder, config, seed, ids["<end_of_utterance>"], _BYTES)
    save_json(
        folder / "processor_config.json",
        processor_class="SmolVLMProcessor",
        image_seq_len=(vision["image_size"] // vision["patch_size"] // 4) ** 2,
    )
    save_json(
        folder / "preprocessor_config.json",
        image_processor_type="SmolVLMImageProcessor",
        max_image_size={"longest_edge": vision["image_size"]},
        size={"longest_edge": 4 * vision["image_size"]},
        resample=1,
        **NORMALISATION,
    )
    return folder


def save_random_siglip(folder: Path, layers: dict[str, Any] = _VISION, image_size: int = 224) -> Path:
    """Save a SigLIP 2, by default of the default glance model's shapes but for its word table."""
    save_tokenizer(folder, ["<pad>"], "<pad>", "", pad="<pad>")
    shared = {name: value for name, value in layers.items() if name not in ("image_size", "patch_size")}
    configure: Any = transformers.SiglipConfig
    config = configure(
        text_config={**shared, "vocab_size": _BYTES + 4, "bos_token_id": None, "eos_token_id": None},
        vision_config={**shared, "image_size": image_size, "patch_size": 16},
    )
    with torch.random.fork_rng(devices=[]):
        model = transformers.SiglipModel(config)
        _randomise(model, 0)
    model.save_pretrained(folder)
    save_json(folder / "preprocessor_config.json", resample=2, **NORMALISATION)
    return folder


def save_tokenizer(
    folder: Path, special: Sequence[str], end: str, template: str, pad: str = "<|endoftext|>"
) -> dict[str, int]:
    """Save a tokenizer and its chat template, and return the ids of its special tokens."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({letter: index for index, letter in enumerate(alphabet)}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    core.add_special_tokens([*_CHAT_TOKENS, *special])
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=core, eos_token=end, pad_token=pad)
    tokenizer.save_pretrained(folder)
    save_json(folder / "chat_template.json", chat_template=template)
    return dict(tokenizer.get_added_vocab())


def save_model(folder: Path, config: Any, seed: int, end: int, spoken: int) -> None:
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        model = transformers.AutoModelForImageTextToText.from_config(config)
        _randomise(model, seed)
        # Replies keep to the first `spoken` tokens, so that no control token cuts them short.
        model.lm_head.weight[spoken:] *= 0.1
    model.generation_config = transformers.GenerationConfig(eos_token_id=end, pad_token_id=_BYTES)
    model.save_pretrained(folder)


@torch.no_grad()
def _randomise(model: torch.nn.Module, seed: int) -> None:
    """Give every weight a value of its own, large enough that each layer changes the output."""
    torch.manual_seed(seed)
    for name, weight in model.named_parameters():
        if weight.ndim == 1:
            weight.normal_(1.0 if name.endswith("weight") else 0.0, 0.1)
        else:
            weight.normal_(0.0, weight[0].numel() ** -0.5)


def save_json(path: Path, **values: Any) -> None:
    path.write_text(json.dumps(values, indent=2), encoding="utf-8")
