"""What reaches the CUDA driver, on a machine with no GPU. Scenarios run in a process of mocks."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
MOCKS = HERE / "mock_gpu"


@pytest.mark.skipif(sys.platform != "linux", reason="the mock is a Linux library")
@pytest.mark.parametrize("scenarios", sorted(path.name for path in MOCKS.glob("*_scenarios.py")))
def test_what_reaches_the_driver(scenarios, tmp_path):
    name = "libcuda.so.1"
    compiler = ["cc", "-shared", "-fPIC", f"-Wl,-soname,{name}"]
    subprocess.run([*compiler, "-o", tmp_path / name, MOCKS / "driver.c"], check=True)
    for alias in ("libcuda.so", "libnvidia-ml.so.1"):
        (tmp_path / alias).symlink_to(name)
    chosen = ("CUDA_VISIBLE_DEVICES", "HL_GPU_DEVICE")
    environment = {key: value for key, value in os.environ.items() if key not in chosen}
    for variable, first in (
        ("LD_LIBRARY_PATH", [tmp_path]),
        ("PYTHONPATH", [HERE.parents[1], MOCKS]),
    ):
        paths = [*map(str, first), os.getenv(variable)]
        environment[variable] = os.pathsep.join(filter(None, paths))
    # Without conftest.py, so that the builds go to this process's cache.
    command = [sys.executable, "-m", "pytest", "-q", "--noconftest", "-p", "recorded"]
    done = subprocess.run(
        [*command, MOCKS / scenarios], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
