"""The glance model against transformers' own class."""

import shutil
from pathlib import Path

import pytest
import torch
from footage import held_out
from model.references import error
from torch.nn.functional import normalize
from transformers import AutoTokenizer, SiglipModel

from shallowstream_ros.model.compute import Compute
from shallowstream_ros.model.glance import GlanceModel
from shallowstream_ros.model.loading import GLANCE_FAMILIES, find_checkpoint, image_options, load_glance
from shallowstream_ros.model.shortcuts import PRESETS
from shallowstream_ros.settings import DEFAULT_GLANCE_MODEL, Settings
from shallowstream_ros.steps import finish

TEXTS = ["a red mug", "一朵花"]


@torch.no_grad()
def errors(folder, **settings):
    """Return those of the whole picture's vector, the cells', the patches' and the texts'."""
    ours, theirs = (
        load_glance(folder, Settings(**{"device": "cpu", **settings})),
        SiglipModel.from_pretrained(folder),
    )
    pixels = [ours.prepare(held_out(name)) for name in ("flower", "pagoda")]
    got, head = finish(ours.look(pixels)), theirs.vision_model.head
    output = theirs.vision_model(pixel_values=torch.stack(pixels).permute(0, 3, 1, 2) / 127.5 - 1)
    patches, half = output.last_hidden_state, ours.side // 2
    cells = patches.view(2, half, 2, half, 2, -1).transpose(2, 3).reshape(2 * half**2, 4, -1)
    tokenizer = AutoTokenizer.from_pretrained(folder)
    ids = tokenizer(TEXTS, padding="max_length", max_length=64, return_tensors="pt")["input_ids"]
    assert error(finish(ours.summarise(pixels)), got.whole) < 0.02
    pairs = [
        (got.whole, output.pooler_output),
        (got.cells.flatten(0, 1), head(cells)),
        (got.patches.flatten(0, 1), head(patches.flatten(0, 1)[:, None])),
        (finish(ours.read([text.upper() for text in TEXTS])), theirs.text_model(input_ids=ids).pooler_output),
    ]
    return [error(mine, normalize(wanted, dim=-1)) for mine, wanted in pairs]


def test_a_random_checkpoint_matches(tiny_glance):
    assert max(errors(tiny_glance, exact=True)) < 2e-5


def test_the_real_weights_match_in_this_machines_precision():
    assert max(errors(find_checkpoint(DEFAULT_GLANCE_MODEL, GLANCE_FAMILIES))) < 0.15


def test_the_graphs_reuse_a_cameras_patches_as_torchs_layers_do():
    folder, outputs = find_checkpoint(DEFAULT_GLANCE_MODEL, GLANCE_FAMILIES), []
    changed = held_out("pagoda").copy()
    changed[100:300, 200:400] = held_out("flower")[140:340, 200:400]
    for exact in (True, False):
        compute = Compute(torch.device("cpu"), torch.float32, exact)
        model = GlanceModel(folder, image_options(folder), compute, PRESETS["default"])
        pictures = held_out("pagoda"), changed, held_out("pagoda")
        outputs.append([finish(model.look([model.prepare(one)], ["front"])).patches for one in pictures])
    in_torch, in_graphs = outputs
    assert error(in_torch[1], in_torch[0]) > 0.3
    assert all(0 < error(ours, theirs) < 0.15 for ours, theirs in zip(in_graphs, in_torch, strict=True))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_on_a_gpu(tiny_glance):
    assert max(errors(tiny_glance, device="cuda")) < 0.05


def test_the_word_table_is_not_kept_in_memory(tiny_glance, tmp_path):
    model = load_glance(shutil.copytree(tiny_glance, tmp_path / "glance"), Settings(device="cpu"))
    finish(model.read(TEXTS))
    assert str(tmp_path) not in Path("/proc/self/maps").read_text()
