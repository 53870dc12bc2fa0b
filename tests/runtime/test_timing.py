import dataclasses

import pytest

from autoschedule.runtime.run import timing


def run(monkeypatch, seconds, effort):
    """Three calls that each take so long on a made-up clock, and only once they are waited for."""
    now, queued, order = [0.0], [], []
    monkeypatch.setattr(timing.time, "perf_counter", lambda: now[0])

    def wait():
        now[0] += len(queued) * seconds
        order.extend(queued)
        queued.clear()

    calls = [lambda index=index: queued.append(index) for index in range(3)]
    return timing.time_batches(calls, wait, effort), order


def test_calls_take_turns_in_batches(monkeypatch):
    batches, order = run(monkeypatch, 1e-4, timing.QUICK)
    assert batches == pytest.approx([1e-4] * timing.QUICK.batches)
    assert order == [(1 + turn) % 3 for turn in range(len(order))]
    assert 0.015 < len(order) * 1e-4 < 0.025


@pytest.mark.parametrize(("seconds", "calls"), [(0.05, 2), (1, 1)])
def test_a_slow_call_is_made_only_once_or_twice(monkeypatch, seconds, calls):
    batches, order = run(monkeypatch, seconds, timing.THOROUGH)
    assert batches == pytest.approx([seconds] * calls)
    assert len(order) == calls


def test_the_same_buffers_can_serve_every_call(monkeypatch):
    _, order = run(monkeypatch, 1e-4, dataclasses.replace(timing.QUICK, same_buffers=True))
    assert set(order) == {0}


def test_the_rotation_outgrows_the_cache():
    assert timing.sets_to_rotate(30 << 20) * 30 >= 3 * 50
    assert timing.sets_to_rotate(800 << 20) == 1
