"""Small random checkpoints of the real architectures, saved as a user's folder would be.

Each has a 6-layer decoder of width 64, and a tokenizer with one token for each byte. Nothing is downloaded.
"""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

_BYTES = 256
_PRINTABLE = 94  # the first tokens are ASCII's visible characters
_DECODER = {
    "vocab_size": 272,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 6,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 8192,
}
_SIGLIP = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
_NORMALISATION = {"image_mean": [0.5, 0.5, 0.5], "image_std": [0.5, 0.5, 0.5]}
_CHAT_TOKENS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]

_SMOLVLM_TEMPLATE = (
    "<|im_start|>{% for turn in messages %}{{ turn.role.title() }}:"
    "{{ '' if turn.content[0].type == 'image' else ' ' }}"
    "{% for part in turn.content %}{{ part.text if part.type == 'text' else '<image>' }}{% endfor %}"
    "{{ '<end_of_utterance>\\n' }}{% endfor %}{{ 'Assistant:' if add_generation_prompt }}"
)
_QWEN3_VL_TEMPLATE = (
    "{% for turn in messages %}<|im_start|>{{ turn.role ~ '\\n' }}{% for part in turn.content %}"
    "{{ part.text if part.type == 'text' else '<|vision_start|><|' ~ part.type ~ '_pad|><|vision_end|>' }}"
    "{% endfor %}{{ '<|im_end|>\\n' }}{% endfor %}{{ '<|im_start|>assistant\\n' if add_generation_prompt }}"
)
_LLAVA_ONEVISION_TEMPLATE = (
    "{% for turn in messages %}<|im_start|>{{ turn.role ~ ' ' }}{% for part in turn.content %}"
    "{{ '\\n' ~ part.text if part.type == 'text' else '<' ~ part.type ~ '>' }}"
    "{% endfor %}<|im_end|>{% endfor %}{{ '<|im_start|>assistant\\n' if add_generation_prompt }}"
)


def save_smolvlm(folder: Path, seed: int = 0) -> Path:
    """Save a SmolVLM2 whose tower takes 128 pixels and gives 16 tokens a frame."""
    special = ["<fake_token_around_image>", "<global-img>", "<image>", "<end_of_utterance>"]
    ids = _save_tokenizer(folder, special, "<end_of_utterance>", _SMOLVLM_TEMPLATE)
    config = transformers.SmolVLMConfig(
        text_config={**_DECODER, "model_type": "llama", "rope_theta": 1e5, "pad_token_id": ids["<|im_end|>"]},
        vision_config={**_SIGLIP, "image_size": 128, "patch_size": 8},
        scale_factor=4,
        image_token_id=ids["<image>"],
        pad_token_id=ids["<|im_end|>"],
        tie_word_embeddings=False,
    )
    _save_model(folder, config, seed, ids["<end_of_utterance>"], _BYTES)
    _save_json(folder / "processor_config.json", processor_class="SmolVLMProcessor", image_seq_len=16)
    _save_json(
        folder / "preprocessor_config.json",
        image_processor_type="SmolVLMImageProcessor",
        max_image_size={"longest_edge": 128},
        size={"longest_edge": 512},
        resample=1,
        **_NORMALISATION,
    )
    return folder


def save_qwen3_vl(folder: Path, seed: int = 0) -> Path:
    """Save a Qwen3-VL with two DeepStack layers. Its embeddings are tied, as the 2B model's are."""
    special = ["<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
    ids = _save_tokenizer(folder, special, "<|im_end|>", _QWEN3_VL_TEMPLATE)
    rope = {"rope_type": "default", "rope_theta": 5e6, "mrope_interleaved": True, "mrope_section": [6, 5, 5]}
    config = transformers.Qwen3VLConfig(
        text_config={**_DECODER, "head_dim": 32, "rope_parameters": rope},
        vision_config={
            "depth": 3,
            "hidden_size": 32,
            "intermediate_size": 64,
            "num_heads": 2,
            "patch_size": 16,
            "num_position_embeddings": 144,
            "out_hidden_size": 64,
            "deepstack_visual_indexes": [0, 1],
        },
        vision_start_token_id=ids["<|vision_start|>"],
        vision_end_token_id=ids["<|vision_end|>"],
        image_token_id=ids["<|image_pad|>"],
        video_token_id=ids["<|video_pad|>"],
        tie_word_embeddings=True,
    )
    _save_model(folder, config, seed, ids["<|im_end|>"], _PRINTABLE)
    _save_json(
        folder / "preprocessor_config.json",
        image_processor_type="Qwen2VLImageProcessorFast",
        processor_class="Qwen3VLProcessor",
        size={"shortest_edge": 64 * 64, "longest_edge": 4096 * 4096},
        patch_size=16,
        temporal_patch_size=2,
        merge_size=2,
        **_NORMALISATION,
    )
    return folder


def save_llava_onevision(folder: Path, seed: int = 0) -> Path:
    """Save a LLaVA-OneVision whose tower, like the real one, has an odd grid and leaves some pixels over."""
    ids = _save_tokenizer(folder, ["<image>", "<video>"], "<|im_end|>", _LLAVA_ONEVISION_TEMPLATE)
    vision = {
        "model_type": "siglip_vision_model",
        "image_size": 132,
        "patch_size": 14,
        "vision_use_head": False,
    }
    config = transformers.LlavaOnevisionConfig(
        text_config={**_DECODER, "model_type": "qwen2", "rope_theta": 1e6},
        vision_config={**_SIGLIP, **vision},
        image_token_index=ids["<image>"],
        video_token_index=ids["<video>"],
        tie_word_embeddings=False,
    )
    _save_model(folder, config, seed, ids["<|im_end|>"], _PRINTABLE)
    _save_json(
        folder / "preprocessor_config.json",
        image_processor_type="LlavaOnevisionImageProcessor",
        processor_class="LlavaOnevisionProcessor",
        size={"height": 132, "width": 132},
        resample=3,
        **_NORMALISATION,
    )
    return folder


SAVERS: dict[str, Callable[..., Path]] = {
    "smolvlm": save_smolvlm,
    "qwen3_vl": save_qwen3_vl,
    "llava_onevision": save_llava_onevision,
}


def _save_tokenizer(folder: Path, special: Sequence[str], end: str, template: str) -> dict[str, int]:
    """Save a tokenizer and its chat template, and return the ids of its special tokens."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    core = Tokenizer(models.BPE({letter: index for index, letter in enumerate(alphabet)}, []))
    core.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    core.decoder = decoders.ByteLevel()
    core.add_special_tokens([*_CHAT_TOKENS, *special])
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, eos_token=end, pad_token="<|endoftext|>"
    )
    tokenizer.save_pretrained(folder)
    _save_json(folder / "chat_template.json", chat_template=template)
    return dict(tokenizer.get_added_vocab())


def _save_model(folder: Path, config: Any, seed: int, end: int, spoken: int) -> None:
    """Give every weight a value of its own, large enough that each layer changes the output."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        model = transformers.AutoModelForImageTextToText.from_config(config)
        torch.manual_seed(seed)
        for name, weight in model.named_parameters():
            if weight.ndim == 1:
                weight.normal_(1.0 if name.endswith("weight") else 0.0, 0.1)
            else:
                weight.normal_(0.0, weight[0].numel() ** -0.5)
        # Replies keep to the first `spoken` tokens, so that no control token cuts them short.
        model.lm_head.weight[spoken:] *= 0.1
    model.generation_config = transformers.GenerationConfig(eos_token_id=end, pad_token_id=_BYTES)
    model.save_pretrained(folder)


def _save_json(path: Path, **values: Any) -> None:
    path.write_text(json.dumps(values, indent=2), encoding="utf-8")
