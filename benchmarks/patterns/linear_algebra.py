"""Products of matrices and vectors, distances and solvers."""

from __future__ import annotations

import halide as hl

from benchmarks.patterns.parts import (
    c,
    func_of,
    input_of,
    output_of,
    over,
    x,
    y,
    z,
)


def column_sums() -> hl.Func:
    """A transposed matrix times a vector."""
    matrix, vector = input_of("matrix", 4096, 8192), input_of("vector", 8192)
    r = hl.RDom([(0, matrix.height())])
    return output_of(func_of("product", (x,), hl.sum(matrix[x, r.x] * vector[r.x])), 4096)


def row_sums() -> hl.Func:
    """A matrix times a vector."""
    matrix, vector = input_of("matrix", 4096, 8192), input_of("vector", 4096)
    r = hl.RDom([(0, matrix.width())])
    return output_of(func_of("product", (y,), hl.sum(matrix[r.x, y] * vector[r.x])), 8192)


def similarity() -> hl.Func:
    """The cosine between every row of one matrix and every row of another."""
    a, b, r = input_of("a", 256, 2048), input_of("b", 256, 2048), hl.RDom([(0, 256)])
    left, right = (
        func_of(f"{m.name()}_length", (y,), hl.sqrt(hl.sum(m[r.x, y] * m[r.x, y]))) for m in (a, b)
    )
    value = hl.sum(a[r.x, x] * b[r.x, y]) / (left[x] * right[y])
    return output_of(func_of("cosine", (x, y), value), 2048, 2048)


def sparse() -> hl.Func:
    """A banded matrix with 16 entries a row, times a vector."""
    values, vector = input_of("values", 2**20, 16), input_of("vector", 2**20 + 255)
    offsets, r = input_of("offsets", 2**20, 16, kind=hl.UInt(8)), hl.RDom([(0, 16)])
    total = hl.sum(values[x, r.x] * vector[x + hl.i32(offsets[x, r.x])])
    return output_of(func_of("product", (x,), total), 2**20)


def beams() -> hl.Func:
    """The power of a product of complex matrices."""
    weights, signals = input_of("weights", 2, 128, 256), input_of("signals", 2, 8192, 128)
    r, total = hl.RDom([(0, 128)]).x, hl.Func("total")
    total[x, y] = (hl.f32(0), hl.f32(0))
    a, b, p, q = weights[0, r, y], weights[1, r, y], signals[0, x, r], signals[1, x, r]
    total[x, y] = (total[x, y][0] + (a * p - b * q), total[x, y][1] + (a * q + b * p))
    real, imaginary = total[x, y][0], total[x, y][1]
    return output_of(func_of("power", (x, y), real * real + imaginary * imaginary), 8192, 256)


def tridiagonal() -> hl.Func:
    """A sweep down each column of a stack, and one back up."""
    known, ratio = input_of("known", 512, 128, 256), input_of("ratio", 128)
    r, solved = hl.RDom([(1, 127)]).x, func_of("solved", (x, y, z), known[x, y, z])
    solved[x, r, z] -= ratio[r] * solved[x, r - 1, z]
    solved[x, 127 - r, z] -= ratio[r] * solved[x, 128 - r, z]
    return output_of(func_of("half", (x, y, z), solved[x, y, z] / 2), 512, 128, 256)


def product_in_place() -> hl.Func:
    """The output itself holds the sums."""
    a, b = input_of("a", 1024, 1024), input_of("b", 1024, 1024)
    r, product = over(a, 0), func_of("product", (x, y), hl.f32(0))
    product[x, y] += a[r.x, y] * b[x, r.x]
    return output_of(product, 1024, 1024)


def matrix_vector() -> hl.Func:
    matrix, vector = input_of("matrix", 8192, 4096), input_of("vector", 8192)
    r = over(vector, 0).x
    return output_of(func_of("product", (y,), hl.sum(matrix[r, y] * vector[r])), 4096)


def normal_equations() -> hl.Func:
    """A matrix times a vector, and its transpose times that."""
    matrix, vector = input_of("matrix", 2048, 8192), input_of("vector", 2048)
    r, k = over(matrix, 0).x, over(matrix, 1).x
    once = func_of("once", (y,), hl.sum(matrix[r, y] * vector[r]))
    return output_of(func_of("twice", (x,), hl.sum(matrix[x, k] * once[k])), 2048)


def low_rank() -> hl.Func:
    """A matrix plus a product of rank eight."""
    matrix, a, b = input_of("matrix", 4096, 4096), input_of("a", 8, 4096), input_of("b", 4096, 8)
    r = hl.RDom([(0, 8)]).x
    return output_of(func_of("sum", (x, y), matrix[x, y] + hl.sum(a[r, y] * b[x, r])), 4096, 4096)


def city_blocks() -> hl.Func:
    """The L1 distance between every two points of two sets."""
    a, b = input_of("a", 64, 2048), input_of("b", 64, 2048)
    r = over(a, 0).x
    return output_of(func_of("distance", (x, y), hl.sum(hl.abs(a[r, x] - b[r, y]))), 2048, 2048)


def nearest() -> hl.Func:
    """The squared distance from each point to the closest of 64 centres."""
    points, centres = input_of("points", 2**19, 16), input_of("centres", 16, 64)
    d, k = hl.RDom([(0, 16)]), hl.RDom([(0, centres.height())])
    gap = points[x, d.x] - centres[d.x, c]
    distance = func_of("distance", (x, c), hl.sum(gap * gap))
    return output_of(func_of("least", (x,), hl.minimum(distance[x, k.x])), 2**19)


def rank_two() -> hl.Func:
    matrix, u, v = input_of("matrix", 4096, 4096), input_of("u", 4096), input_of("v", 4096)
    value = matrix[x, y] + u[x] * v[y] + v[x] * u[y]
    return output_of(func_of("updated", (x, y), value), 4096, 4096)


def shortest_paths() -> hl.Func:
    """Of two steps."""
    lengths = input_of("lengths", 1024, 1024)
    r = over(lengths, 0).x
    shortest = hl.minimum(lengths[x, r] + lengths[r, y])
    return output_of(func_of("paths", (x, y), shortest), 1024, 1024)


def kronecker() -> hl.Func:
    a, b = input_of("a", 128, 128), input_of("b", 32, 32)
    value = a[x // 32, y // 32] * b[x % 32, y % 32]
    return output_of(func_of("product", (x, y), value), 4096, 4096)


def cheapest_route() -> hl.Func:
    """A matrix product with minima for sums, and sums for products."""
    first, second = input_of("first", 256, 1024), input_of("second", 1024, 256)
    r = over(first, 0).x
    value = hl.minimum(first[r, y] + second[x, r])
    return output_of(func_of("cheapest", (x, y), value), 1024, 1024)


ALL = (
    *(column_sums, row_sums, similarity, sparse, beams, tridiagonal, product_in_place),
    *(matrix_vector, normal_equations, low_rank, city_blocks, nearest, rank_two, shortest_paths),
    *(kronecker, cheapest_route),
)
