import json
import os
import shutil
import sys
from pathlib import Path

import pytest

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_LOCALHOST_ONLY"] = "1"
# Tests import torch before the package can set this, and spinning threads starve the nodes beside them.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")

pytest_plugins = ["browser"]

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share its fixtures, and the ROS tests a node, so each such group goes to one worker."""
    for item in items:
        in_ros = item.path.is_relative_to(Path(__file__).parent / "ros")
        item.add_marker(pytest.mark.xdist_group("ros" if in_ros else item.path.stem))


@pytest.fixture(scope="session", autouse=True)
def private_profiles(tmp_path_factory):
    """Keep the tests away from profiles that the user has calibrated."""
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="session", autouse=True)
def one_thread_for_each_worker():
    """The workers fill the cores already. Processes that a test starts keep their own default."""
    if "PYTEST_XDIST_WORKER" in os.environ:
        import torch

        torch.set_num_threads(1)


@pytest.fixture
def run(capsys, monkeypatch):
    """Run a command in this process. Returns its JSON or its output, or with a `status` its errors."""
    from shallowstream_ros.cli.main import main

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["shallowstream", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        assert (ended.value.code or 0) == status, err
        return json.loads(out) if out and "--json" in arguments else err if status else out

    return run


@pytest.fixture(scope="session")
def real_model():
    from shallowstream_ros.model.loading import find_checkpoint
    from shallowstream_ros.settings import DEFAULT_MODEL

    find_checkpoint(DEFAULT_MODEL)
    return DEFAULT_MODEL


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """A folder with a small random checkpoint and its profile. Scores pass for seen, so it answers."""
    from dataclasses import replace

    from checkpoints import save_smolvlm

    from shallowstream_ros.encoders.profile import BESIDE_WEIGHTS, fingerprint
    from shallowstream_ros.evaluation.calibration import calibrate
    from shallowstream_ros.evaluation.footage import packaged_views
    from shallowstream_ros.model.loading import load_backbone
    from shallowstream_ros.settings import Settings

    folder = save_smolvlm(tmp_path_factory.mktemp("tiny"))
    backbone = load_backbone(folder, Settings(device="cpu", exact=True))
    profile = calibrate(backbone, "tiny", fingerprint(folder), packaged_views()[::5]).profile
    (folder / BESIDE_WEIGHTS).write_bytes(replace(profile, seen_score=-1.0, seen_spread=0.01).to_bytes())
    return folder


@pytest.fixture(scope="session")
def tiny_glance(tmp_path_factory):
    """A folder with a small random SigLIP and its profile. Scores pass for seen, as the tiny model's do."""
    from dataclasses import replace

    from footage import picture

    from shallowstream_ros.benchmarks.random_weights import save_random_siglip
    from shallowstream_ros.encoders.glance import fit_glance
    from shallowstream_ros.encoders.profile import BESIDE_WEIGHTS, fingerprint
    from shallowstream_ros.model.loading import load_glance
    from shallowstream_ros.settings import Settings

    layers = {"hidden_size": 64, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    folder = save_random_siglip(tmp_path_factory.mktemp("glance"), layers, 96)
    model = load_glance(folder, Settings(device="cpu", exact=True))
    profile = fit_glance(model, "tiny", fingerprint(folder), [picture(n) for n in range(30)], ["mug", "van"])
    (folder / BESIDE_WEIGHTS).write_bytes(replace(profile, seen_score=-2.0, seen_spread=0.01).to_bytes())
    return folder


@pytest.fixture(scope="session")
def named_glance(tiny_glance, tmp_path_factory):
    """The tiny glance with a file of names, so that memories keep things. Use it with no detector."""
    import torch

    from shallowstream_ros.encoders.names import Names, common_names, names_file
    from shallowstream_ros.encoders.profile import find_glance_profile

    folder = shutil.copytree(tiny_glance, tmp_path_factory.mktemp("named") / "glance")
    profile = find_glance_profile(folder)
    # A random model gives every text much the same vector.
    shape = len(common_names()), len(profile.tensors["key_mean"])
    vectors = torch.nn.functional.normalize(
        torch.randn(shape, generator=torch.Generator().manual_seed(0)), dim=1
    )
    (folder / names_file(profile.fingerprint)).write_bytes(Names(common_names(), vectors).to_bytes())
    return folder
