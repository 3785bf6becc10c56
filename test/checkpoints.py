"""Small random checkpoints of the real architectures, saved as a user's folder would be.

Each has a 6-layer decoder of width 64, and a tokenizer with one token for each byte. Nothing is downloaded.
"""

from collections.abc import Callable
from pathlib import Path

import transformers

from shallowstream_ros.benchmarks.random_weights import (
    NORMALISATION,
    save_json,
    save_model,
    save_random_smolvlm,
    save_tokenizer,
)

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
    return save_random_smolvlm(folder, _DECODER, {**_SIGLIP, "image_size": 128, "patch_size": 8}, seed)


def save_qwen3_vl(folder: Path, seed: int = 0) -> Path:
    """Save a Qwen3-VL with two DeepStack layers. Its embeddings are tied, as the 2B model's are."""
    special = ["<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
    ids = save_tokenizer(folder, special, "<|im_end|>", _QWEN3_VL_TEMPLATE)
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
    save_model(folder, config, seed, ids["<|im_end|>"], _PRINTABLE)
    save_json(
        folder / "preprocessor_config.json",
        image_processor_type="Qwen2VLImageProcessorFast",
        processor_class="Qwen3VLProcessor",
        size={"shortest_edge": 64 * 64, "longest_edge": 4096 * 4096},
        patch_size=16,
        temporal_patch_size=2,
        merge_size=2,
        **NORMALISATION,
    )
    return folder


def save_llava_onevision(folder: Path, seed: int = 0) -> Path:
    """Save a LLaVA-OneVision whose tower, like the real one, has an odd grid and leaves some pixels over."""
    ids = save_tokenizer(folder, ["<image>", "<video>"], "<|im_end|>", _LLAVA_ONEVISION_TEMPLATE)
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
    save_model(folder, config, seed, ids["<|im_end|>"], _PRINTABLE)
    save_json(
        folder / "preprocessor_config.json",
        image_processor_type="LlavaOnevisionImageProcessor",
        processor_class="LlavaOnevisionProcessor",
        size={"height": 132, "width": 132},
        resample=3,
        **NORMALISATION,
    )
    return folder


SAVERS: dict[str, Callable[..., Path]] = {
    "smolvlm": save_smolvlm,
    "qwen3_vl": save_qwen3_vl,
    "llava_onevision": save_llava_onevision,
}
