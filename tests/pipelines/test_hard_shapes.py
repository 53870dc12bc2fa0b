"""Shapes of pipeline that have broken other autoschedulers, each checked by its values."""

import re

import halide as hl
import numpy as np
import pytest

import autoschedule
from fuzz.program import Placed
from tests.support.oracle import Checked, estimated, floats, image_param, integers

x, y, z, c = hl.vars("x y z c")
BYTE = hl.UInt(8)


def test_an_output_of_extent_one_that_ignores_its_var(target):
    def build():
        vector, total = image_param("vector", 5000), hl.Func("total")
        total[x] = hl.sum(vector[hl.RDom([(0, 5000)]).x])
        return estimated(total, 1)

    Checked(build, target).check((1,), vector=floats(5000))


def test_an_output_with_no_dimensions(target):
    def build():
        vector, scalar = image_param("vector", 2), hl.Func("scalar")
        scalar[()] = vector[0] - vector[1]
        return scalar

    Checked(build, target).check((), vector=floats(2))


@pytest.mark.parametrize("factored", [False, True])
def test_every_element_divided_by_the_sum(factored, target):
    def build():
        image = image_param("image", 2048, 2048)
        total, share = hl.funcs("total share")
        r = hl.RDom([(0, image.width()), (0, image.height())])
        total[()] = hl.f32(0)
        total[()] += image[r.x, r.y]
        share[x, y] = image[x, y] / total[()]
        if factored:
            total.update().rfactor([(r.y, z)])
        return estimated(share, 2048, 2048)

    checked = Checked(build, target)
    for shape in [(131, 257), (1, 1)]:
        checked.check(shape, image=floats(*shape))


def test_a_solver_whose_every_step_is_an_output(target):
    def build():
        state = image_param("state", 512, 512)
        steps = [state]
        for index in range(6):
            step, last = hl.Func(f"step_{index}"), steps[-1]
            left, up = hl.max(x - 1, 0), hl.max(y - 1, 0)
            step[x, y] = (last[left, y] + last[x, up] + 2 * last[x, y]) / 4
            steps.append(estimated(step, 512, 512))
        return steps[1:]

    Checked(build, target).check(*[(45, 77)] * 6, state=floats(45, 77))


def test_max_pooling_with_indices_from_dozens_of_tiny_funcs(target):
    def build():
        image = image_param("image", 1026, 1026)
        best, place = hl.funcs("best place")
        best[x, y], place[x, y] = image[2 * x, 2 * y], 0
        for tap in range(1, 16):
            value, wins, new_best, new_place = (hl.Func() for _ in range(4))
            value[x, y] = image[2 * x + tap % 4, 2 * y + tap // 4]
            wins[x, y] = value[x, y] > best[x, y]
            new_best[x, y] = hl.select(wins[x, y], value[x, y], best[x, y])
            new_place[x, y] = hl.select(wins[x, y], tap, place[x, y])
            best, place = new_best, new_place
        return [estimated(best, 512, 512), estimated(place, 512, 512)]

    Checked(build, target).check((21, 37), (21, 37), image=floats(44, 76))


def test_two_outputs_share_a_domain_that_their_values_ignore(target):
    def build():
        vector, r = image_param("vector", 1000), hl.RDom([(0, 300)])
        ones, scaled = hl.funcs("ones scaled")
        ones[x] = hl.sum(r, hl.i32(1) + x)
        scaled[x] = hl.sum(r, vector[x])
        return [estimated(ones, 1000), estimated(scaled, 1000)]

    Checked(build, target).check((77,), (130,), vector=floats(130))


def test_an_undefined_output_filled_by_a_scatter(target):
    def build():
        places, output = image_param("places", 50_000, type_=hl.Int(32)), hl.Func("output")
        r = hl.RDom([(0, places.width())])
        output[x] = hl.undef(hl.Int(32))
        output[hl.clamp(places[r.x], 0, 999)] = r.x
        return estimated(output, 1000)

    Checked(build, target).check((1000,), places=integers(1000, 700))


def test_updates_with_no_pure_var(target):
    def build():
        image, output = image_param("image", 640, 480), hl.Func("output")
        r = hl.RDom([(0, image.width()), (0, image.height())])
        output[x, y] = hl.f32(0)
        output[r.x, r.y] = 2 * image[r.x, r.y]
        output[0, 0] = output[1, 0] + 5
        return estimated(output, 640, 480)

    Checked(build, target).check((33, 70), image=floats(33, 70))


def test_a_gather_by_an_int64_index_clamped_to_a_param(target):
    def build():
        rows = image_param("rows", 64, 10_000)
        wanted = image_param("wanted", 4096, type_=hl.Int(64))
        count, doubled, output = hl.Param(hl.Int(32), "count"), hl.Func(), hl.Func("output")
        count.set_estimate(10_000)
        doubled[x, y] = 2 * rows[x, y]
        output[x, y] = doubled[x, hl.clamp(hl.i32(wanted[y]), 0, count - 1)]
        return estimated(output, 64, 4096)

    wanted = integers(90, 37, dtype=np.int64) - 10
    Checked(build, target).check((37, 19), rows=floats(50, 19), wanted=wanted, count=50)


def test_a_one_element_input_broadcast(target):
    def build():
        image, gain, output = image_param("image", 1024, 1024), image_param("gain", 1), hl.Func()
        output[x, y] = image[x, y] * gain[0]
        return estimated(output, 1024, 1024)

    Checked(build, target).check((37, 259), image=floats(37, 259), gain=floats(1))


def test_wide_fused_stencils_fit_a_consumer_cards_shared_memory(target):
    def build():
        last = hl.BoundaryConditions.repeat_edge(image_param("image", 4096, 4096))
        for dx, dy in [(1, 0), (0, 1)] * 2:
            blur = hl.Func()
            blur[x, y] = sum(last[x + i * dx, y + i * dy] for i in range(-12, 13, 3)) / 9
            last = blur
        return estimated(last, 4096, 4096)

    Checked(build, target, "rtx2060").check((150, 300), image=floats(150, 300))


def test_a_scan_over_three_channels(target):
    def build():
        image, scan = image_param("image", 1536, 2560, 3), hl.Func("scan")
        r = hl.RDom([(1, image.height() - 1)])
        scan[x, y, c] = image[x, y, c]
        scan[x, r.x, c] += scan[x, r.x - 1, c] / 2
        return estimated(scan, 1536, 2560, 3)

    Checked(build, target).check((3, 41, 67), image=floats(3, 41, 67))


@pytest.mark.parametrize("rank", [4, 6])
def test_more_dimensions_than_a_grid_has(rank, target):
    def build():
        at, extents = [hl.Var() for _ in range(rank)], [round(2 ** (24 / rank))] * rank
        tensor, squared, output = image_param("tensor", *extents), hl.Func(), hl.Func()
        squared[*at] = hl.f32(1)
        squared[*at] += tensor[*at] * tensor[*at]
        output[*at] = squared[*at] + squared[*at[:-1], at[-1] // 2]
        return estimated(output, *extents)

    shape = (3, 2, 5, 3, 4, 19)[-rank:]
    Checked(build, target).check(shape, tensor=floats(*shape))


def test_gradients_of_unnamed_funcs_and_vars(target):
    def build():
        signal, i = image_param("signal", 100_002), hl.Var()
        source, smooth, loss, gradient = (hl.Func() for _ in range(4))
        source[i] = signal[i]
        smooth[i] = hl.sin(source[i]) + source[i + 1] * source[i + 2]
        r = hl.RDom([(0, signal.width() - 2)])
        loss[()] = hl.f32(0)
        loss[()] += smooth[r.x] * smooth[r.x]
        gradient[i] = hl.propagate_adjoints(loss)[source][i]
        return estimated(gradient, 100_002)

    Checked(build, target).check((1031,), signal=floats(1031))


def test_sizes_far_below_the_estimate(target):
    def build():
        image, rows, output = image_param("image", 1002, 1000, 4), hl.Func(), hl.Func()
        rows[x, y, c] = hl.sqrt(image[x, y, c])
        output[x, y, c] = rows[x, y, c] + rows[x + 1, y, c] + rows[x + 2, y, c]
        return estimated(output, 1000, 1000, 4)

    checked = Checked(build, target)
    for channels, height, width in [(2, 10, 10), (1, 1, 1), (5, 3, 1001)]:
        checked.check((channels, height, width), image=floats(channels, height, width + 2))


def test_stencils_with_no_boundary_read_no_more_than_they_need(target):
    def build():
        image, first, second = image_param("image", 2058, 2058), hl.Func(), hl.Func()
        first[x, y] = hl.exp(image[x - 2, y]) + image[x + 2, y] + image[x, y - 2] * image[x, y + 2]
        second[x, y] = sum(first[x + i, y + j] for i in (-3, 0, 3) for j in (-3, 0, 3))
        second.set_estimates([(5, 2048), (5, 2048)])
        return second

    checked = Checked(build, target)
    for height, width in [(70, 133), (1, 2)]:
        output = Placed(np.empty((height, width), np.float32), (5, 5))
        checked.check(output, image=floats(height + 10, width + 10))


def test_a_domain_as_wide_as_the_input(target):
    def build():
        image, sums = image_param("image", 4096, 512), hl.Func("sums")
        sums[y] += image[hl.RDom([(0, image.width())]).x, y]
        return estimated(sums, 512)

    checked = Checked(build, target)
    for width in (4096, 4099, 3):
        checked.check((9,), image=floats(9, width))


def test_a_reduction_read_at_an_unclamped_index_is_refused_with_advice():
    places = image_param("places", 1000, type_=hl.Int(32))
    totals, output = hl.funcs("totals output")
    totals[x] += x * hl.RDom([(0, 10)]).x
    output[x] = totals[places[x]]
    with pytest.raises(autoschedule.ScheduleError, match=r"totals.*clamp"):
        autoschedule.schedule(estimated(output, 1000), target="cuda")


def test_residual_blocks_with_long_generated_names(target):
    def build():
        weights = image_param("weights", 16, 16, 3, 3)
        last = hl.BoundaryConditions.repeat_edge(image_param("features", 16, 56, 56))
        skip = last
        for layer in range(4):
            name = f"resnet_v1_50_block1_unit_{layer}_bottleneck_v1_" * 3
            conv, relu = hl.Func(f"{name}conv"), hl.Func(f"{name}relu")
            r = hl.RDom([(0, 16), (0, 3), (0, 3)])
            conv[c, x, y] += weights[c, r.x, r.y, r.z] * last[r.x, x + r.y - 1, y + r.z - 1]
            relu[c, x, y] = hl.max(conv[c, x, y] / 64 + (skip[c, x, y] if layer % 2 else 0), 0)
            last, skip = relu, relu if layer % 2 else skip
        return estimated(last, 16, 56, 56)

    values = {"features": floats(9, 11, 16), "weights": floats(3, 3, 16, 16)}
    Checked(build, target).check((9, 11, 16), **values)


def test_inline_minimum_and_maximum(target):
    def build():
        edged = hl.BoundaryConditions.repeat_edge(image_param("image", 1024, 1024))
        eroded, opened = hl.funcs("eroded opened")
        r = hl.RDom([(-2, 5), (-2, 5)])
        eroded[x, y] = hl.minimum(edged[x + r.x, y + r.y])
        opened[x, y] = hl.maximum(eroded[x + r.x, y + r.y])
        return estimated(opened, 1024, 1024)

    Checked(build, target).check((45, 77), image=floats(45, 77))


def test_a_schedule_is_refused_by_an_algorithm_that_has_changed():
    def build(stages):
        last = image_param("image", 1024, 1024)
        for _ in range(stages):
            func = hl.Func()
            func[x, y] = last[x, y] + last[x + 1, y]
            last = func
        return estimated(last, 1000, 1000)

    schedule = autoschedule.schedule(build(2), target="cuda", apply=False)
    with pytest.raises(autoschedule.ScheduleError):
        schedule.apply(build(3))


def test_a_deep_expression(target):
    def build():
        vector, output = image_param("vector", 100_000), hl.Func()
        output[x] = sum(vector[x + i] for i in range(600))
        return estimated(output, 99_000)

    Checked(build, target).check((50,), vector=floats(650))


def test_a_predicate_that_keeps_a_read_inside_its_input(target):
    def build():
        image, r = image_param("image", 512, 15), hl.RDom([(0, 16)])
        r.where(r.x >= 1)
        total, output = hl.funcs("total output")
        total[x] += image[x, r.x - 1] * hl.f32(r.x)
        output[x] = total[x]
        return estimated(output, 512)

    Checked(build, target).check((40,), image=floats(15, 40))


@pytest.mark.parametrize("repeated", ["a read", "an index"])
def test_such_a_predicate_over_a_producer_that_repeats_something(repeated, target):
    def build():
        image, r = image_param("image", 513, 1028), hl.RDom([(0, 4)])
        r.where(r.x >= 1)
        stored, producer, total = hl.funcs("stored producer total")
        stored[x, y] = image[x, y] * 2
        stored.compute_root()
        if repeated == "a read":
            producer[x, y] = stored[x, y] * stored[x, y]
        else:
            producer[x, y] = stored[x, 2 * y] + stored[x + 1, 2 * y + 1]
        total[x, y] += producer[x, y + r.x - 1]
        return estimated(total, 512, 512)

    Checked(build, target).check((9, 40), image=floats(22, 41))


def test_a_producer_that_repeats_nothing_is_still_inlined(target):
    matrix, r = image_param("matrix", 512, 512), hl.RDom([(0, 512)])
    r.where(r.x >= 1)
    twice, product, total = hl.funcs("twice product total")
    twice[x, y] = matrix[x, y] * 2
    product[x, y, z] = twice[x, z] * twice[y, z]
    total[x, y] += product[x, y, r.x]
    schedule = autoschedule.schedule(estimated(total, 512, 512), target=target)
    assert re.search("inlined: .*product", schedule.explain())


def test_a_producer_that_a_predicate_may_leave_empty(target):
    def build():
        image = image_param("image", 64, 64)
        r = hl.RDom([(0, image.height())])
        r.where(r.x >= 1)
        costly, output = hl.funcs("costly output")
        costly[y] = hl.exp(hl.sin(image[0, y]))
        output[x, y] = hl.f32(0)
        output[x, y] += costly[r.x] * hl.f32(x + y)
        return estimated(output, 1024, 1024)

    checked = Checked(build, target)
    for rows in (1, 5):
        checked.check((3, 9), image=floats(rows, 4))


def test_a_reduction_in_registers_whose_producer_may_be_empty(target):
    def build():
        image = image_param("image", 64, 2048, 64)
        steps, taps = hl.RDom([(0, image.width())]), hl.RDom([(0, 64)])
        steps.where(steps.x >= 1)
        sums, total, output = hl.funcs("sums total output")
        sums[x, y] += image[x, y, taps.x]
        total[x, y] += sums[steps.x, y] * hl.f32(x)
        output[x, y] = total[x, y]
        return estimated(output, 512, 2048)

    checked = Checked(build, target)
    for width in (1, 3):
        checked.check((5, 9), image=floats(64, 5, width))


def test_an_output_of_constant_height_that_another_output_reads(target):
    def build():
        image, (costly, first, second) = image_param("image", 2050, 258), hl.funcs("a b c")
        costly[x, y] = image[x, y] * 3
        first[x, y] = costly[x, y] + costly[x + 1, y + 1] + costly[x + 2, y + 2] + costly[x, y + 1]
        second[x, y] = hl.f64(first[x, y])
        first.output_buffer().dim(1).set_bounds(0, 256)
        return [estimated(first, 2048, 256), estimated(second, 2048, 256)]

    Checked(build, target).check((256, 37), (200, 30), image=floats(258, 39))


def test_a_kernel_whose_width_comes_of_strict_arithmetic(target):
    def build():
        row, scale = image_param("row", 4096), hl.Param(hl.Float(32), "scale")
        scale.set_estimate(0.5)
        step, blurred, shrunk = hl.strict_float(1 / scale), *hl.funcs("blurred shrunk")
        r = hl.RDom([(0, hl.i32(hl.ceil(2 * step)))])
        blurred[x] = hl.sum(hl.BoundaryConditions.repeat_edge(row)[x + r.x])
        shrunk[x] = hl.sum(blurred[hl.i32(hl.strict_float(hl.floor(x * step))) + r.x])
        return estimated(shrunk, 2048)

    checked = Checked(build, target)
    for scale in (0.5, 0.125):
        checked.check((300,), row=floats(1000), scale=scale)


@pytest.mark.thorough
def test_a_scan_of_open_length_is_in_shared_memory_while_that_is_near_its_estimate(target):
    def build():
        image, (scan, out) = image_param("image", 1024, 2048), hl.funcs("scan out")
        down = hl.RDom([(1, image.height() - 1)]).x
        up = image.height() - 1 - down
        scan[x, y] = image[x, y]
        scan[x, down] += scan[x, down - 1] / 2
        scan[x, up] += scan[x, up + 1] / 2
        out[x, y] = scan[y, x]
        return estimated(out, 2048, 1024)

    for_cuda = autoschedule.schedule(build(), target="cuda", device="h100")
    assert re.search(r"shared: +scan", for_cuda.explain())
    checked = Checked(build, target)
    sizes = [(2048, 64, 0), (2304, 33, 0), (20_000, 5, 0), (3, 3, 0), (500, 9, 7)]
    for height, width, first in sizes:
        part = Placed(floats(width, height - first), mins=(first, 0))
        checked.check(part, image=floats(height, width))


@pytest.mark.parametrize("by_rows", [False, True])
def test_a_histogram_whose_bins_are_only_estimated_is_in_shared_memory(by_rows, target):
    def build():
        image, (counts, out) = image_param("image", 2048, 2048, type_=BYTE), hl.funcs("counts out")
        r = hl.RDom([(0, image.width()), (0, 1 if by_rows else image.height())])
        counts[x, y] = 0
        counts[hl.i32(image[r.x, r.y + y]), y] += 1
        out[x, y] = counts[x, y] * 2
        if not by_rows:
            out.output_buffer().dim(1).set_bounds(0, 1)
        return estimated(out, 256, 2048 if by_rows else 1)

    for_cuda = autoschedule.schedule(build(), target="cuda", device="h100")
    assert re.search(r"shared: +counts", for_cuda.explain())
    checked, rows = Checked(build, target), 600 if by_rows else 1
    for bins, first in [(256, 0), (280, 0), (100, 0), (20_000, 0), (256, -9)]:
        part = Placed(integers(9, rows, bins), mins=(first, 0))
        checked.check(part, image=integers(256, 600, 70, dtype=np.uint8))


def test_a_product_of_rows_with_rows_copies_one_operand_across(target):
    def build():
        a, b, out = image_param("a", 256, 2048), image_param("b", 256, 2048), hl.Func("out")
        r = hl.RDom([(0, a.width())])
        out[x, y] = hl.sum(a[r.x, x] * b[r.x, y])
        return estimated(out, 2048, 2048)

    header = autoschedule.schedule(build(), target="cuda", device="h100").header("rows")
    assert "reorder_storage" in header and "compute_root" in header
    checked = Checked(build, target)
    for height, width, length in [(64, 128, 256), (7, 13, 5)]:
        checked.check((height, width), a=floats(width, length), b=floats(height, length))


@pytest.mark.parametrize("bounded", [False, True])
def test_stages_that_read_their_own_channel_and_a_fixed_one(target, bounded):
    def build():
        f = hl.BoundaryConditions.repeat_edge(image_param("image", 1024, 1024, 3))
        g, h, out = hl.Func("g"), hl.Func("h"), hl.Func("out")
        g[x, y, c] = (
            f[x - 1, y, c] * f[x + 1, y, 2] / (f[x, y, 2] + 1) + f[x + 1, y, c] + f[x, y, c]
        )
        h[x, y, c] = (
            f[x, y, c] * g[x - 1, y + 1, 0] / (f[x, y, c] + 1) + g[x + 1, y, c] + g[x, y, c]
        )
        ratio = g[x, y - 1, 0] * g[x + 1, y, c] / (g[x + 1, y - 1, c] + 1)
        out[x, y, c] = ratio + h[x, y, 1] + h[x, y, c]
        return estimated(out.bound(c, 0, 3) if bounded else out, 1024, 1024, 3)

    checked = Checked(build, target)
    for shape in [(3, 40, 70), (3 if bounded else 5, 9, 33), (3 if bounded else 1, 3, 2)]:
        checked.check(shape, image=floats(*shape))


def test_weighted_channels_are_summed_with_their_weights_in_one_thread(target):
    def build():
        image = hl.BoundaryConditions.repeat_edge(image_param("image", 2048, 2048, 3))
        total, out = hl.funcs("total out")
        r = hl.RDom([(-2, 5), (-2, 5)])
        weight = hl.exp(-hl.abs(image[x, y, 0] - image[x + r.x, y + r.y, 0]))
        total[x, y, c] += weight * hl.select(c == 3, 1, image[x + r.x, y + r.y, c])
        out[x, y, c] = total[x, y, c] / total[x, y, 3]
        return estimated(out.bound(c, 0, 3), 2048, 2048, 3)

    checked = Checked(build, target)
    text = checked.schedule.explain()
    assert text.startswith("1 kernel") and re.search(r"registers: +total", text)
    for shape in [(3, 40, 70), (3, 1, 1)]:
        checked.check(shape, image=floats(*shape))


def test_bounded_channels_that_share_registers_with_fixed_ones_on_every_path(target):
    def build():
        f = hl.BoundaryConditions.repeat_edge(image_param("image", 1024, 1024, 3))
        g, h, out = hl.funcs("g h out")
        g[x, y, c] = f[x, y + 1, c] * f[x + 1, y, hl.min(c, 1)] / (f[x, y, 2] + 1) + f[x, y, 2]
        h[x, y, c] = g[x + 1, y, c] * g[x, y + 1, c] / (g[x, y, c] + 1) + f[x, y, 2 - c]
        out[x, y, c] = h[x, y, c] / (h[x, y, 0] + 1) + f[x, y, c]
        return estimated(out.bound(c, 0, 3), 1024, 1024, 3)

    checked = Checked(build, target)
    for shape in [(3, 40, 70), (3, 1, 1)]:
        checked.check(shape, image=floats(*shape))
