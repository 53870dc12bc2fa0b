"""Runs a Study on this machine's GPU.

Candidates compile in parallel and are timed one at a time.
"""

from __future__ import annotations

import math
from concurrent.futures import FIRST_COMPLETED, Future, wait

from autoschedule.runtime.build.jobs import Build
from autoschedule.runtime.run.runner import Runner
from autoschedule.runtime.workers import cores
from autoschedule.tuning.candidate import Candidate
from autoschedule.tuning.compiler import Compiler
from autoschedule.tuning.energy import open_counter
from autoschedule.tuning.progress import progress
from autoschedule.tuning.study import Outcome, Study
from autoschedule.tuning.timer import Timer

_MOST_IN_FLIGHT = 12  # Any more would be chosen with too few results to go by.


def tune_here(study: Study, workers: int | None = None) -> Outcome:
    if outcome := study.finished():
        return outcome
    job, api = study.job, study.key.back_end
    counter = open_counter(api) if study.request.goal.needs_sensor else None
    workers = min(workers or cores(), _MOST_IN_FLIGHT)
    flight: dict[Future[Build], Candidate] = {}
    with (
        Compiler(job, workers, loads=api == "cuda") as compiler,
        Runner(compiler.runtime) as runner,
    ):

        def submit(candidates: list[Candidate]) -> list[Future[Build]]:
            futures = [compiler.submit(study.script(candidate)) for candidate in candidates]
            flight.update(zip(futures, candidates, strict=True))
            return futures

        def time(futures: list[Future[Build]]) -> None:
            for future in futures:
                study.tell(flight.pop(future), timer.trial(future.result()))
                show()

        reference = compiler.reference()
        first = submit(study.ask(1))
        submit(study.ask(workers - 1))
        timer = Timer(runner, api, job.case, reference.result(), counter)
        with progress(study) as show:
            # The start is timed whatever the deadline, since there is no result without it.
            time(first)
            while (seconds := study.left.seconds) > 0:
                submit(study.ask(workers + 1 - len(flight)))
                if not flight:
                    break
                done, _ = wait(flight, seconds if seconds < math.inf else None, FIRST_COMPLETED)
                time([future for future in flight if future in done])
            if flight:
                compiler.abandon()
            time(submit(study.ask_last()))
        finalists = study.finalists()
        futures = [compiler.submit(study.script(finalist)) for finalist in finalists]
        return study.conclude(finalists, timer.finals([future.result() for future in futures]))
