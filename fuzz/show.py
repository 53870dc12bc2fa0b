"""Prints the pipeline of one seed, and its schedule."""

from __future__ import annotations

import re
from collections.abc import Iterable

import halide as hl

from autoschedule.codegen.verifier import describe
from autoschedule.ir.script import Argument, Option
from autoschedule.rewriting import script_of
from fuzz.draft import SCENARIOS
from fuzz.generator import Case
from fuzz.trial import Settings, case_for, solution_for


def show(settings: Settings, seed: int, plan: int) -> None:
    case = case_for(seed, settings.respelled)
    _print_algorithm(case)
    _, solution = solution_for(case, case.pipeline(), settings, plan)
    for section in script_of(solution):
        print(f"\n# {section.comment}")
        for directive in section.directives:
            call = f"{describe(directive)[:-1]}{', '.join(map(_argument, directive.args))})"
            result = f"{directive.result.label} = " if directive.result else ""
            print(f"{result}{call}{'  # specialized' if directive.when else ''}")
    print(f"\n{solution.explanation}", end="")


def _print_algorithm(case: Case) -> None:
    print(f"# Sizes and Params are for: {', '.join(SCENARIOS)}")
    if case.draft.is_strict:
        print("# The target has strict_float")
    for name, values in case.draft.params.items():
        print(f"{name} = {values}")
    for domain in case.draft.domains:
        print(" ".join(repr(domain).split()))
    for node in case.draft.nodes:
        func = node.func
        sizes = (f"{axis.sizes} estimated at {axis.estimate}" for axis in node.axes)
        print(f"\n# {' x '.join(sizes) or 'a scalar'}")
        place = ", ".join(var.name() for var in func.args())
        print(f"{func.name()}({place}) = {_text(func.values())}")
        for update in range(func.num_update_definitions()):
            place, value = _text(func.update_args(update)), _text(func.update_values(update))
            print(f"{func.name()}({place}) = {value}")
    print()
    for output in case.outputs:
        print(
            f"output {output.func.name()} from {output.mins}{' interleaved' * output.interleaved}"
        )


def _text(expressions: Iterable[hl.Expr]) -> str:
    return ", ".join(
        re.sub(r"^<halide.Expr of type \w+: |>$", "", repr(each)) for each in expressions
    )


def _argument(argument: Argument) -> str:
    if isinstance(argument, int):
        return str(argument)
    return argument.name if isinstance(argument, Option) else argument.label
