"""A pipeline that was scheduled or specialized for a CPU runs wholly on the GPU."""

import re

import halide as hl
import numpy as np
import pytest

import autoschedule
from autoschedule.api import record_of
from autoschedule.codegen.verifier import directives
from autoschedule.frontend.read import read
from autoschedule.frontend.targets import resolve
from autoschedule.plan.options import Options
from autoschedule.rewrite.replace import without_schedule
from autoschedule.scheduler import solve
from autoschedule.search.grouping import Grouping
from tests.support.adopted import branched, cpu_scheduled
from tests.support.kept import apply_module
from tests.support.oracle import Checked, estimated, floats, image_param

pytestmark = pytest.mark.filterwarnings("error")


def test_the_warning_about_a_cpu_schedule_names_the_option():
    with pytest.warns(UserWarning) as said:
        autoschedule.schedule(cpu_scheduled())
    assert any("replace=True, --replace or autoscheduler.replace" in str(w.message) for w in said)


def test_a_replaced_schedule_leaves_no_trace():
    def calls(outputs, **options):
        found = autoschedule.schedule(outputs, device="h100", apply=False, **options)
        return list(directives(record_of(found).script))

    out = cpu_scheduled()
    before = hl.serialize_pipeline(hl.Pipeline(out))
    assert calls(out, replace=True) == calls(cpu_scheduled(is_scheduled=False))
    assert hl.serialize_pipeline(hl.Pipeline(out)) == before


def test_a_replaced_schedule_keeps_the_constraints_but_no_bound_on_a_tile(target):
    checked = Checked(
        cpu_scheduled, target, plain=lambda: cpu_scheduled(False), replace=True, single_level=True
    )
    checked.check((5, 77), image=floats(7, 84))
    assert checked.pipeline.outputs()[0].output_buffers()[0].parameter().min_constraint(0).defined()


def test_a_bound_that_a_scan_reads_past_is_set_aside_with_the_schedule():
    (x, y), r, (sums, out) = hl.vars("x y"), hl.RDom([(0, 64)]), hl.funcs("sums out")
    sums[x, y] = x + y
    sums[r, y] += hl.select(r > 0, sums[r - 1, y], 0)
    out[x, y] = sums[x, y]
    sums.compute_root().bound(x, 0, 64).bound(y, 0, 8)
    dims = read(without_schedule(hl.Pipeline(estimated(out, 64, 8)))).funcs[0].dims
    assert [dim.is_bounded for dim in dims] == [False, True]


def test_every_bare_branch_runs_on_the_gpu(target):
    checked = Checked(branched, target)
    assert "On the CPU" not in checked.schedule.explain()
    for rows, gain in ((40, 1.0), (40, 2.0), (90, -2.0)):
        image, other, size = floats(rows + 2, 72), floats(rows + 3, 72), (rows, 70)
        wanted = checked.check(size, image=image, other=other, wants_other=True, gain=gain)
        count = len(checked.launches)
        found = checked.run(size, image=other, other=floats(1, 1), wants_other=False, gain=gain)
        np.testing.assert_array_equal(found, wanted)
        assert target == "host-cuda" or count == len(checked.launches) >= 3


def test_of_two_apis_the_one_that_halide_uses_gets_the_schedule(opencl, monkeypatch):
    def build():
        x, out = hl.Var("x"), hl.Func("out")
        out[x] = x * x
        return estimated(out, 4096)

    monkeypatch.setattr("autoschedule.recording._safe_back_ends", lambda _, own, device: [own])
    checked = Checked(build, f"{opencl}-cuda")
    assert record_of(checked.schedule).back_ends == ("opencl",)
    checked.check((5000,))


def test_a_long_pipeline_checks_its_copies_together(opencl, monkeypatch, tmp_path):
    def build():
        x, out = hl.Var("x"), hl.Func("out")
        out[x] = sum(image_param(name, 4096)[x] for name in "abc")
        return estimated(out, 4096)

    monkeypatch.setattr("autoschedule.ir.script._MANY_LAUNCHES", 0)
    checked = Checked(build, opencl, single_level=True)
    assert "new FewerExits" in checked.schedule.header("out")
    pipeline, path = checked.pipeline, tmp_path / "stmt"
    pipeline.compile_to_lowered_stmt(
        str(path), pipeline.infer_arguments(), target=hl.Target(opencl)
    )
    checks = re.findall(r"^ *assert\(.*copy_to_device_result.*", path.read_text(), re.MULTILINE)
    assert len(checks) == 1 and len({*re.findall(r"copy_to_device_result[$\d]*", checks[0])}) == 4
    checked.check((50,), a=floats(50), b=floats(51), c=floats(52))


def test_a_long_pipeline_frees_the_same_buffers_at_every_way_out(opencl, monkeypatch, tmp_path):
    def build():
        x, f = hl.Var("x"), image_param("a", 4096)
        for _ in range(3):
            f, before = hl.Func("stage"), f
            f[x] = before[x] + before[4095 - x]
            f[0] += 1
        return estimated(f, 4096)

    monkeypatch.setattr("autoschedule.ir.script._MANY_LAUNCHES", 0)
    checked = Checked(build, opencl, single_level=True)
    pipeline, text, code = checked.pipeline, tmp_path / "stmt", tmp_path / "ll"
    files = {hl.OutputFileType.stmt: str(text), hl.OutputFileType.llvm_assembly: str(code)}
    target = hl.Target(opencl).with_feature(hl.TargetFeature.NoRuntime)
    pipeline.compile_to(files, pipeline.infer_arguments(), "long", target)
    stmt = text.read_text(errors="replace")
    frees = [found.start() for found in re.finditer("halide_device_free_as_destructor", stmt)]
    assert len(frees) == 2 and frees[-1] < stmt.index("halide_copy_to_device")
    assert not re.search(r"call .*@halide_malloc", code.read_text())
    checked.check((50,), a=floats(4096))


def test_a_deep_network_is_grouped_once_and_no_pointwise_layer_is_a_kernel(monkeypatch):
    x, r, layer = hl.Var("x"), hl.RDom([(0, 256)]), image_param("image", 256)
    for n in range(4):
        total, scaled, residual = hl.funcs("total scaled residual")
        total[x] += image_param(f"weights{n}", 256, 256)[x, r] * layer[r]
        scaled[x] = hl.tanh(total[x])
        residual[x] = scaled[x] + layer[x]
        layer = residual
    groupings, group = [], Grouping.group
    monkeypatch.setattr(Grouping, "group", lambda self: groupings.append(group(self)))
    monkeypatch.setattr("autoschedule.search.planner._MANY_FUNCS", 0)
    monkeypatch.setattr("autoschedule.search.planner._MANY_REDUCTIONS", 3)
    solution = solve(read(estimated(layer, 256)), resolve("cuda", "h100")[1], Options())
    assert len(groupings) == 1 and len(solution.kernels) <= 4


@pytest.mark.parametrize("apply", [autoschedule.Schedule.apply, apply_module])
def test_a_kept_schedule_is_stale_once_a_branch_is_added(apply):
    kept, out = autoschedule.schedule(branched(), apply=False), branched()
    out.update().specialize(out.output_buffer().width() == 3)
    with pytest.raises((autoschedule.ScheduleError, ValueError), match="other specializations"):
        apply(kept, hl.Pipeline(out))
