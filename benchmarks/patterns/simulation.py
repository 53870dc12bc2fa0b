"""Stencils on grids, particles and numerical formulas."""

from __future__ import annotations

import itertools

import halide as hl

from benchmarks.patterns.parts import (
    BYTE,
    c,
    func_of,
    input_of,
    output_of,
    over,
    x,
    y,
    z,
)

_edged = hl.BoundaryConditions.repeat_edge


def heat() -> hl.Func:
    """Two steps of a seven-point stencil in a cube."""
    last = input_of("cube", 260, 260, 260)
    for step in range(2):
        around = last[x, y + 1, z + 1] + last[x + 2, y + 1, z + 1] + last[x + 1, y, z + 1]
        around += last[x + 1, y + 2, z + 1] + last[x + 1, y + 1, z] + last[x + 1, y + 1, z + 2]
        last = func_of(f"step_{step}", (x, y, z), 0.25 * last[x + 1, y + 1, z + 1] + 0.125 * around)
    return output_of(last, 256, 256, 256)


def gravity() -> hl.Func:
    """The potential at each body, from all the others."""
    bodies = input_of("bodies", 16384, 4)
    r = hl.RDom([(0, bodies.width())])
    gaps = [bodies[x, d] - bodies[r.x, d] for d in range(3)]
    squared = sum((gap * gap for gap in gaps), hl.f32(0.25))
    return output_of(func_of("potential", (x,), hl.sum(bodies[r.x, 3] / squared)), 16384)


def wave() -> hl.Func:
    """One step of a 25-point stencil."""
    now, before = input_of("now", 264, 264, 136), input_of("before", 256, 256, 128)
    around = hl.f32(0)
    for k in (-4, -3, -2, -1, 1, 2, 3, 4):
        axes = now[x + 4 + k, y + 4, z + 4] + now[x + 4, y + 4 + k, z + 4]
        around += (axes + now[x + 4, y + 4, z + 4 + k]) * 2.0 ** -abs(k)
    value = 2 * now[x + 4, y + 4, z + 4] - before[x, y, z] + around
    return output_of(func_of("after", (x, y, z), value), 256, 256, 128)


def lattice() -> hl.Func:
    """Nine populations of a fluid stream, then relax."""
    cells = hl.BoundaryConditions.repeat_image(input_of("cells", 2048, 1024, 9))
    ways = list(itertools.product((-1, 0, 1), repeat=2))
    arrived = [cells[x - i, y - j, k] for k, (i, j) in enumerate(ways)]
    mass = func_of("mass", (x, y), sum(arrived, hl.f32(1)))[x, y]
    flows = [sum(f * way[d] for f, way in zip(arrived, ways, strict=True)) for d in (0, 1)]
    u, v = (func_of(f"speed_{d}", (x, y), flow / mass)[x, y] for d, flow in enumerate(flows))
    relaxed = []
    for own, (i, j) in zip(arrived, ways, strict=True):
        along, share = i * u + j * v, hl.f32(4 / 9 / 4 ** (i * i + j * j))
        calm = share * mass * (1 + 3 * along + 4.5 * along * along - 1.5 * (u * u + v * v))
        relaxed.append(hl.lerp(own, calm, 0.75))
    return output_of(func_of("relaxed", (x, y, c), hl.mux(c, relaxed)), 2048, 1024, 9)


def restrict() -> hl.Func:
    """The residual of Poisson's equation in a cube, averaged to half the size."""
    zeroed = hl.BoundaryConditions.constant_exterior
    guess, source = (zeroed(input_of(name, 256, 256, 256), 0) for name in ("guess", "source"))
    around = sum(guess[x + i, y, z] + guess[x, y + i, z] + guess[x, y, z + i] for i in (-1, 1))
    error = func_of("error", (x, y, z), source[x, y, z] + around - 6 * guess[x, y, z])
    cube = itertools.product((0, 1), repeat=3)
    coarse = sum(error[2 * x + i, 2 * y + j, 2 * z + k] for i, j, k in cube)
    return output_of(func_of("coarse", (x, y, z), coarse / 8), 128, 128, 128)


def life() -> hl.Func:
    """Four generations of Conway's game."""
    board = hl.BoundaryConditions.constant_exterior(input_of("board", 4096, 4096, kind=BYTE), 0)
    alive = func_of("start", (x, y), board[x, y] & 1)
    for step in range(4):
        near = sum(alive[x + k % 3 - 1, y + k // 3 - 1] for k in range(9))
        lives = (near == 3) | ((near == 4) & (alive[x, y] == 1))
        alive = func_of(f"generation_{step}", (x, y), hl.u8(lives))
    return output_of(alive, 4096, 4096)


def relax_cube() -> hl.Func:
    """Two sweeps of a seven-point stencil in double precision."""
    field = hl.BoundaryConditions.repeat_edge(input_of("field", 256, 256, 128, kind=hl.Float(64)))
    for step in range(2):
        around = sum(field[x + i, y, z] + field[x, y + i, z] + field[x, y, z + i] for i in (-1, 1))
        field = func_of(f"sweep_{step}", (x, y, z), (2 * field[x, y, z] + around) / 8)
    return output_of(field, 256, 256, 128)


def deposit() -> hl.Func:
    """Particles add their mass to the cells that they are in."""
    places, masses = input_of("places", 2**22, 2, kind=hl.UInt(16)), input_of("masses", 2**22)
    r, cells = over(masses, 0).x, func_of("cells", (x, y), hl.f32(0))
    cells[hl.i32(places[r, 0]) // 128, hl.i32(places[r, 1]) // 128] += masses[r]
    return output_of(cells, 512, 512)


def shallow_water() -> hl.Func:
    """Fluxes through the faces of each cell, and the step that they make."""
    state = hl.BoundaryConditions.repeat_edge(input_of("state", 2048, 2048, 3))
    depth, faces = state[x, y, 0] + 1, []
    for d, (i, j) in enumerate(((1, 0), (0, 1))):
        pressure = hl.select(c == d + 1, depth * depth / 2, 0)
        flux = func_of(
            f"flux_{d}", (x, y, c), state[x, y, c] * state[x, y, d + 1] / depth + pressure
        )
        jump = state[x + i, y + j, c] - state[x, y, c]
        face = func_of(f"face_{d}", (x, y, c), flux[x, y, c] + flux[x + i, y + j, c] - jump)
        faces.append(face[x, y, c] - face[x - i, y - j, c])
    return output_of(func_of("next", (x, y, c), state[x, y, c] - sum(faces) / 16), 2048, 2048, 3)


def curl() -> hl.Func:
    field = input_of("field", 194, 194, 130, 3)

    def slope(part: int, along: int) -> hl.Expr:
        ahead, behind = (
            [v + 1 + s * (d == along) for d, v in enumerate((x, y, z))] for s in (1, -1)
        )
        return field[(*ahead, part)] - field[(*behind, part)]

    parts = [slope((d + 2) % 3, (d + 1) % 3) - slope((d + 1) % 3, (d + 2) % 3) for d in range(3)]
    return output_of(func_of("curl", (x, y, z, c), hl.mux(c, parts)), 192, 192, 128, 3)


def advect() -> hl.Func:
    """Each cell takes the dye from where its fluid was."""
    dye, speed = _edged(input_of("dye", 2048, 2048)), input_of("speed", 2048, 2048, 2)
    u, v = x - 3 * speed[x, y, 0], y - 3 * speed[x, y, 1]
    i, j = hl.i32(hl.floor(u)), hl.i32(hl.floor(v))
    upper, lower = (hl.lerp(dye[i, j + d], dye[i + 1, j + d], u - i) for d in (0, 1))
    return output_of(func_of("carried", (x, y), hl.lerp(upper, lower, v - j)), 2048, 2048)


def reaction() -> hl.Func:
    """Two substances spread, and one feeds on the other."""
    field = _edged(input_of("field", 2048, 2048, 2))
    around = sum(field[x + i, y, c] + field[x, y + i, c] for i in (-1, 1))
    eaten = func_of("eaten", (x, y), field[x, y, 0] * field[x, y, 1] * field[x, y, 1])
    value = field[x, y, c] / 2 + around / 8 + hl.select(c == 0, -1, 1) * eaten[x, y]
    return output_of(func_of("next", (x, y, c), value), 2048, 2048, 2)


def options() -> hl.Func:
    """Black and Scholes's price, with a logistic curve for the normal one."""
    spot, strike, years = (input_of(name, 2**23)[x] + 0.5 for name in ("spot", "strike", "years"))
    spread = 0.25 * hl.sqrt(years)
    d = (hl.log(spot / strike) + 0.0625 * years) / spread
    up, down = (1 / (1 + hl.exp(-1.75 * at)) for at in (d, d - spread))
    return output_of(func_of("price", (x,), spot * up - strike * hl.exp(-years / 32) * down), 2**23)


def series() -> hl.Func:
    """A polynomial, by Horner's rule."""
    points, terms = input_of("points", 2**24), input_of("terms", 12)
    r, value = over(terms, 0).x, func_of("value", (x,), hl.f32(0))
    value[x] = value[x] * points[x] + terms[r]
    return output_of(value, 2**24)


def polynomial() -> hl.Func:
    points, terms = input_of("points", 1 << 23), input_of("terms", 24)
    value, r = func_of("value", (x,), hl.f32(0)), over(terms, 0).x
    value[x] = value[x] * points[x] + terms[r]
    return output_of(func_of("result", (x,), value[x]), 1 << 23)


ALL = (
    *(heat, gravity, wave, lattice, restrict, life, relax_cube, deposit, shallow_water, curl),
    *(advect, reaction, options, series, polynomial),
)
