"""The pipeline that the files in this folder were made for. They depend on its every detail."""

import halide as hl


def build():
    image = hl.ImageParam(hl.Float(32), 2, "image")
    x, y = hl.Var("x"), hl.Var("y")
    rows, blurred, total, centred = map(hl.Func, ("rows", "blurred", "total", "centred"))
    edged = hl.BoundaryConditions.repeat_edge(image)
    rows[x, y] = sum(hl.sqrt(hl.abs(edged[x + d, y])) for d in range(-2, 3))
    blurred[x, y] = sum(rows[x, y + d] for d in range(-2, 3))
    r = hl.RDom([(0, 4096)])
    total[y] = 0.0
    total[y] += edged[r.x, y]
    centred[x, y] = blurred[x, y] - total[y] / 4096
    image.set_estimates([(0, 4096), (0, 64)])
    centred.set_estimates([(0, 4096), (0, 64)])
    return centred
