"""Plans written by hand with the names of Funcs, and what the model counts of them."""

from autoschedule.cost.features import features_of
from autoschedule.frontend.read import as_pipeline, read
from autoschedule.plan.options import Options
from autoschedule.plan.plan import Bind, Plan, StagePlan
from autoschedule.scheduler import realize_plan
from tests.support.ptx import H100, keys_of


def splits(
    plan=None, *, threads=(), unroll=(), serial=(), whole=(), aligned=(), vector=None, **others
):
    """A stage's plan, or a change to one, from a size or a flag for each loop."""
    plan = (plan or StagePlan())._replace(**others)
    for bind, sizes in ((Bind.THREAD, threads), (Bind.UNROLL, unroll), (Bind.SERIAL, serial)):
        for loop, size in enumerate(sizes):
            plan = plan.split(loop, size, bind)
    for loop, is_whole in enumerate(whole):
        plan = plan.with_rest(loop, Bind.SERIAL if is_whole else None)
    for loop, is_aligned in enumerate(aligned):
        plan = plan.align(loop, is_aligned)
    return plan if vector is None else plan.vectorize(vector)


WARP = splits(threads=(32, 1))
ROW = {("out", 0): WARP}


def chooser(places, tiles):
    """Funcs go by name, and are inlined unless they are placed."""

    def choose(graph):
        keys = keys_of(graph)
        plan = Plan(
            placements=tuple((keys[name], place) for name, place in places.items()),
            stages=tuple(((keys[name], stage), tile) for (name, stage), tile in tiles.items()),
        )
        return realize_plan(graph, H100, Options(), plan)

    return choose


def last_demand(solution):
    return features_of(solution.draft.dag, solution.kernels[-1], H100)


def demand(output, places, tiles):
    return last_demand(chooser(places, tiles)(read(as_pipeline(output), device=H100)))


def far_waits(found):
    counts = found.counts
    return counts.near_waits + counts.l2_waits + counts.dram_waits
