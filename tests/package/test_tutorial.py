"""Follows docs/tutorial.md from its first file to its last commit."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs" / "tutorial.md").read_text()
BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)
FILES = {"cpp": "sharpen_generator.cpp", "cmake": "CMakeLists.txt"}


def patch(path, diff):
    lines = diff.splitlines(keepends=True)
    old, new = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
    assert path.read_text().count(old) == 1
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.usefixtures("opencl", "cmake_for_halide")
def test_the_tutorial_can_be_followed(tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    environment["GIT_CONFIG_GLOBAL"] = os.devnull
    for role in ("AUTHOR", "COMMITTER"):
        environment |= {f"GIT_{role}_NAME": "Reader", f"GIT_{role}_EMAIL": "reader@example.com"}

    def shell(script):
        done = subprocess.run(
            ["sh", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        return done.returncode, done.stdout + done.stderr

    printed = ""
    for language, text in BLOCKS:
        if language in FILES:
            (tmp_path / FILES[language]).write_text(text)
        elif language == "diff":
            patch(tmp_path / FILES["cpp"], text)
            if "radius" in text:
                status, output = shell("cmake --build build")
                assert status and "apply_schedule_sharpen is stale" in output
        elif language == "sh":
            status, output = shell(text)
            assert status == 0, output
            printed += output

    assert "Kernel 1: output" in printed and "rows_sum" in printed
    assert re.search(r"its own schedule +\| +[\d,.]+ \|", printed)
    assert (tmp_path / "build" / "libsharpen.a").exists()
    _, header = shell("git show HEAD:sharpen.schedule.h")
    assert header == (tmp_path / "sharpen.schedule.h").read_text()
    assert header != shell("git show HEAD~:sharpen.schedule.h")[1]
