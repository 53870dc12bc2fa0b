"""`autoschedule calibrate`."""

import sys

import pytest

from autoschedule.cli import calibrate
from autoschedule.cli.main import main
from autoschedule.devices.files import load_device
from autoschedule.errors import ScheduleError
from autoschedule.frontend import targets


@pytest.fixture
def an_a100(monkeypatch):
    monkeypatch.setattr(targets, "local_device", lambda _: load_device("a100"))


def test_the_file_holds_the_drivers_sizes_and_the_measured_rates(an_a100, monkeypatch, tmp_path):
    monkeypatch.setattr(calibrate, "measure_rates", lambda *_: {"dram_gb_per_s": 1234.0})
    assert main(["calibrate", "-o", str(tmp_path / "mine.toml")]) == 0
    device = load_device(tmp_path / "mine.toml")
    assert (device.multiprocessors, device.dram_gb_per_s) == (108, 1234)


def test_without_cupy_it_says_what_to_install(an_a100, monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert main(["calibrate", "-o", str(tmp_path / "mine.toml")]) == 1
    assert "pip install cupy" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_without_a_gpu_it_says_so(monkeypatch, capsys):
    def absent(_):
        raise ScheduleError("no driver")

    monkeypatch.setattr(targets, "local_device", absent)
    assert main(["calibrate"]) == 1
    assert "no CUDA GPU" in capsys.readouterr().err


@pytest.mark.gpu
def test_what_is_measured_makes_a_valid_device_file(tmp_path):
    pytest.importorskip("cupy")
    assert main(["calibrate", "-o", str(tmp_path / "mine.toml")]) == 0
    assert load_device(tmp_path / "mine.toml").cuda_capability
