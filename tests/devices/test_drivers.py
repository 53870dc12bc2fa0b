"""The device that is probed and described is the one that Halide's runtime takes."""

import os
import re
import subprocess
import sys

import pytest

from autoschedule.devices.local import local_device
from autoschedule.errors import ScheduleError
from autoschedule.runtime.probe import find_backend
from autoschedule.tuning.energy import open_counter

PROGRAM = """
import halide as hl
from autoschedule.devices.local import local_device
from autoschedule.runtime.probe import find_backend
print("ours:", local_device("opencl").name)
print("ours:", find_backend("opencl").device)
x, block, thread = hl.vars("x block thread")
f = hl.Func("f")
f[x] = x
f.gpu_tile(x, block, thread, 8).realize([8], hl.Target("host-opencl-debug"))
"""


@pytest.mark.parametrize("named", [{}, {"HL_GPU_DEVICE": "0"}], ids=["unnamed", "named"])
def test_of_two_opencl_devices_ours_is_halides(opencl, named):
    environment = os.environ | {"POCL_DEVICES": "basic pthread"} | named
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True
    )
    names = re.findall(r"(?:ours|device name): (.*\S)", done.stdout + done.stderr)
    assert len(names) == 3 and len(set(names)) == 1, done.stderr


@pytest.mark.parametrize(
    ("variable", "value"),
    [("HL_OCL_PLATFORM_NAME", "Abacus"), ("HL_OCL_DEVICE_TYPE", "acc"), ("HL_GPU_DEVICE", "99")],
)
def test_an_opencl_device_that_is_not_there_is_refused(opencl, monkeypatch, variable, value):
    monkeypatch.setenv(variable, value)
    for attempt in (find_backend, local_device):
        with pytest.raises(ScheduleError, match=f"{variable} is .?{value}.*unset it"):
            attempt("opencl")


@pytest.mark.gpu
def test_the_cuda_gpu_is_as_cupy_describes_it():
    cupy = pytest.importorskip("cupy")
    backend, device = find_backend("cuda"), local_device("cuda")
    gpu = cupy.cuda.Device.from_pci_bus_id(backend.address)
    assert (device.name, device.cuda_capability) == (backend.device, int(gpu.compute_capability))
    assert device.multiprocessors == gpu.attributes["MultiProcessorCount"]


@pytest.mark.gpu
def test_nvml_knows_the_gpu_by_its_address():
    assert open_counter("cuda")() > 0
