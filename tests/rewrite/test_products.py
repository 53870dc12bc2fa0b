"""A product whose terms are a Func of their own is found, and is staged like any other."""

from dataclasses import replace

import halide as hl

from autoschedule.frontend.read import read
from autoschedule.frontend.targets import resolve
from autoschedule.plan.options import Options
from autoschedule.rewrite import products
from autoschedule.rewrite.steps import graph_after
from autoschedule.rewrite.subject import Subject
from autoschedule.scheduler import solve
from tests.support.oracle import estimated, image_param

SIDE = 1024
H100 = replace(resolve("cuda", "h100")[1], raises_registers=True)


def summed(term):
    i, j, k, r = hl.Var("i"), hl.Var("j"), hl.Var("k"), hl.RDom([(0, SIDE)])
    terms, total = hl.funcs("terms total")
    terms[k, i, j] = term(i, j, k)
    total[i, j] += terms[r, i, j]
    return hl.Pipeline(estimated(total, SIDE, SIDE))


def subject_of(graph):
    found = solve(graph, H100, Options(single_level=True))
    return Subject(found.draft.dag.analysis, H100, found.draft.dag.options, lambda: found)


def test_a_func_of_terms_is_written_into_its_sum():
    a, b = (image_param(name, SIDE, SIDE) for name in "ab")
    pipeline = summed(lambda i, j, k: a[i, k] * b[k, j])
    graph = read(pipeline, device=H100)
    assert products.propose(subject_of(graph)) == [[]]
    (steps,) = products.exposing(subject_of(graph))
    (steps,) = products.propose(subject_of(graph_after(pipeline, steps, graph, H100)))
    assert [step.kind for step in steps] == ["products"]


def test_terms_that_share_no_reads_stay_a_func():
    a = image_param("a", SIDE, SIDE + SIDE)
    pipeline = summed(lambda i, j, k: hl.sqrt(a[i, j + k]))
    assert products.exposing(subject_of(read(pipeline, device=H100))) == [[]]
