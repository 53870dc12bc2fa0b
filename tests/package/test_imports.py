"""Imports point one way, and deciding a schedule needs no Halide."""

import ast
import subprocess
import sys
from pathlib import Path

import networkx as nx

import autoschedule

PACKAGE = Path(autoschedule.__file__).parent


def imports(path):
    """What a module imports when it is loaded, or in any of its functions."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module == "autoschedule":
            yield from (f"autoschedule.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


def layers():
    graph = nx.DiGraph()
    for path in PACKAGE.rglob("*.py"):
        layer = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for name in imports(path):
            package, _, rest = name.partition(".")
            other = rest.partition(".")[0] if package == "autoschedule" else package
            if other != layer and layer != "__init__":
                graph.add_edge(layer, other)
    return graph


def test_no_two_layers_import_each_other():
    assert list(nx.simple_cycles(layers())) == []


def test_the_model_and_the_search_stand_on_plain_data():
    graph = layers()
    assert {"rules", "kernel", "cost"} <= {*graph["search"]}
    middle = ("analysis", "plan", "kernel", "cost", "rules", "search", "backends")
    assert not {"halide", "frontend", "codegen", "runtime"} & {n for m in middle for n in graph[m]}


def test_nothing_outside_the_rules_knows_one_by_name():
    paths = [*PACKAGE.rglob("*.py"), *(PACKAGE.parent / "fuzz").glob("*.py")]
    used = {name for path in paths if path.parent.name != "rules" for name in imports(path)}
    assert "autoschedule.rules" in used
    assert not [name for name in used if name.startswith("autoschedule.rules.")]


def test_modules_import_and_emit_works_without_pytorch_or_the_modules_that_windows_lacks(tmp_path):
    script = """
import importlib, pkgutil, sys
sys.modules.update(fcntl=None, resource=None, pwd=None, grp=None, termios=None)
import autoschedule
for module in pkgutil.walk_packages(autoschedule.__path__, "autoschedule."):
    if module.name.removeprefix("autoschedule.arrays.") not in ("operators", "tensors"):
        importlib.import_module(module.name)
assert "torch" not in sys.modules
sys.exit(sys.modules["autoschedule.cli.main"].main(["emit", sys.argv[1], "--device", "h100"]))
"""
    blur = PACKAGE.parent / "pipelines" / "blur.py"
    subprocess.run([sys.executable, "-c", script, blur], cwd=tmp_path, check=True)
    assert ".gpu_threads(" in (tmp_path / "blur.schedule.h").read_text()
