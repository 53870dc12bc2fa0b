"""Compiles a schedule for CUDA, which needs no GPU."""

import halide as hl

from autoschedule.codegen.apply import apply_script
from autoschedule.frontend.read import as_pipeline, read
from autoschedule.frontend.targets import resolve

TARGET, H100 = resolve("cuda", "h100")


def keys_of(graph):
    return {func.alias or func.label: str(index) for index, func in enumerate(graph.funcs)}


def kernels_of(outputs, choose, path):
    """The Solution that `choose` makes of the Graph, and the PTX of each kernel."""
    pipeline = as_pipeline(outputs)
    graph = read(pipeline, device=H100)
    solution = choose(graph)
    apply_script(solution.script, graph, pipeline, rehearse=False)
    return solution, ptx_of(pipeline, TARGET, path).split(".entry")[1:]


def longest_run_of_loads(code):
    return max(part.count("ld.global") for kernel in code for part in kernel.split(" bra"))


def ptx_of(pipeline, target, folder):
    """The object file of a pipeline that is already scheduled, as text."""
    target = target.with_feature(hl.TargetFeature.NoRuntime)
    pipeline.compile_to_object(str(folder / "code.o"), pipeline.infer_arguments(), "f", target)
    return (folder / "code.o").read_text(errors="replace")
