"""Checks the device, its power mode and the disk."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from shallowstream_ros.cli.doctor.check import Check, pip_install
from shallowstream_ros.ros.folders import home
from shallowstream_ros.settings import Settings
from shallowstream_ros.store.budget import default_budget
from shallowstream_ros.versions import TORCH

_GOVERNOR = Path("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor")
_SMALL_BUDGET_MB = 1024  # about six hours of constant motion


def check_device(settings: Settings) -> Iterator[Check]:
    import torch

    from shallowstream_ros.model.compute import Compute, why_no_gpu

    compute = Compute.choose(settings.device, exact=False)
    jetson = Path("/etc/nv_tegra_release").exists()
    if compute.device.type == "cuda":
        free, total = (size / 2**30 for size in torch.cuda.mem_get_info(compute.device))
        name = torch.cuda.get_device_name(compute.device)
        yield Check("device", "ok", f"{name} in {compute.precision}, {free:.1f} of {total:.1f} GiB free")
    elif settings.device == "auto" and (fault := why_no_gpu()):
        source = "of NVIDIA's torch for your JetPack" if jetson else "that pytorch.org gives for your GPU"
        mend = f"{pip_install('--force-reinstall', 'torch', '--index-url', 'URL')} with the index {source}"
        yield Check("device", "warn", f"there is an NVIDIA GPU, but {fault}", mend)
    else:
        yield Check("device", "ok", f"CPU in {compute.precision}, {torch.get_num_threads()} threads")
    if compute.x86 and (not compute.onednn or compute.wants_int8 != compute.int8):
        detail = f"torch {torch.__version__} lacks the fast x86 operations, so the models run slower"
        yield Check("kernels", "warn", detail, pip_install(TORCH))


def check_power() -> Iterator[Check]:
    if tool := shutil.which("nvpmodel"):
        output = subprocess.run([tool, "-q"], capture_output=True, text=True, timeout=10, check=False).stdout
        mode = next(
            (line.partition(":")[2].strip() for line in output.splitlines() if "Power Mode" in line), ""
        )
        if "MAXN" in mode:
            yield Check("power", "ok", f"mode {mode}")
        else:
            mend = (
                "for full speed, choose the MAXN mode with `sudo nvpmodel -m`, and run `sudo jetson_clocks`"
            )
            yield Check("power", "warn", f"mode {mode or 'unknown'}", mend)
    elif _GOVERNOR.exists():
        yield Check("power", "ok", f"CPU governor {_GOVERNOR.read_text().strip()}")
    else:
        yield Check("power", "ok", "this machine shows no power mode")


def check_disk(settings: Settings) -> Iterator[Check]:
    folder = Path(settings.memory_dir or home()).expanduser()
    nearest = next(path for path in [folder.absolute(), *folder.absolute().parents] if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        yield Check("disk", "fail", f"cannot write in {nearest}", "set memory_dir to a folder of your own")
        return
    free_mb = shutil.disk_usage(nearest).free / 2**20
    budget_mb = default_budget(nearest) / 2**20
    detail = f"{free_mb / 1024:.1f} GiB free for {folder}, where a new memory may grow to {budget_mb:.0f} MiB"
    if min(free_mb, budget_mb) < _SMALL_BUDGET_MB:
        yield Check("disk", "warn", detail, "free some room, or set memory_dir to a larger disk")
    else:
        yield Check("disk", "ok", detail)
