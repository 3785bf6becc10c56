"""The real glance and detector agree with fp32 on each runtime that the product uses."""

from skimage import data

from shallowstream_ros import Settings
from shallowstream_ros.benchmarks import runtimes
from shallowstream_ros.model.loading import (
    DETECTOR_FAMILIES,
    GLANCE_FAMILIES,
    choose_compute,
    find_checkpoint,
)
from shallowstream_ros.settings import DEFAULT_DETECTOR_MODEL, DEFAULT_GLANCE_MODEL

CPU = Settings(device="cpu")


def test_the_glance_in_int8_agrees_with_fp32(monkeypatch):
    monkeypatch.setattr(runtimes, "_ROUNDS", 1)
    folder = find_checkpoint(DEFAULT_GLANCE_MODEL, GLANCE_FAMILIES)
    runs = runtimes.bench_glance(folder, choose_compute(CPU), [data.coffee(), data.rocket()])
    assert runs["ONNX Runtime, fp32"].agreement > 0.9999
    assert 0.995 < runs["shallowstream"].agreement < 0.99999


def test_the_detector_in_int8_finds_what_it_does_in_fp32(monkeypatch):
    monkeypatch.setattr(runtimes, "_ROUNDS", 1)
    folder = find_checkpoint(DEFAULT_DETECTOR_MODEL, DETECTOR_FAMILIES)
    runs = runtimes.bench_detector(folder, CPU, [data.stereo_motorcycle()[1], data.coffee()[:, ::-1].copy()])
    assert runs["shallowstream"].agreement >= 0.85
