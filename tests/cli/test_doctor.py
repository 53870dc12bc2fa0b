"""`autoschedule doctor`."""

from autoschedule.cli.main import main


def test_it_names_what_it_finds_and_the_cure_for_what_it_does_not(opencl, monkeypatch, capsys):
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert main(["doctor"]) == 0
    lines = {line[:15].strip(): line[15:] for line in capsys.readouterr().out.splitlines()}
    assert lines["Halide"].startswith("21.")
    assert "target host-opencl" in lines["OpenCL"]
    assert lines["C compiler"].startswith("missing") and "set CC" in lines["C compiler"]
    assert lines["CUDA GPU"].startswith("missing") and lines["Energy sensor"].startswith("missing")
