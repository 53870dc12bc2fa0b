"""Plans written by hand with the names of Funcs, and what the model counts of them."""

from autoschedule.frontend.read import as_pipeline, read
from autoschedule.model.demand import demand_of
from autoschedule.model.options import Options
from autoschedule.model.plan import Plan, Tile
from autoschedule.scheduler import realize_plan
from tests.support.ptx import H100, keys_of

WARP = Tile.plain(2)._replace(threads=(32, 1))
ROW = {("out", 0): WARP}


def chooser(places, tiles):
    """Funcs go by name, and are inlined unless they are placed."""

    def choose(graph):
        keys = keys_of(graph)
        plan = Plan(
            places=tuple((keys[name], place) for name, place in places.items()),
            tiles=tuple(((keys[name], stage), tile) for (name, stage), tile in tiles.items()),
        )
        return realize_plan(graph, H100, Options(), plan)

    return choose


def last_demand(solution):
    return demand_of(solution.choices.program, solution.kernels[-1], H100)


def demand(output, places, tiles):
    return last_demand(chooser(places, tiles)(read(as_pipeline(output), device=H100)))


def far_waits(found):
    counts = found.counts
    return counts.near_waits + counts.l2_waits + counts.dram_waits
