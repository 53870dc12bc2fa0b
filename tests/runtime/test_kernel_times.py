from autoschedule.runtime.run.kernel_times import in_order, merged
from autoschedule.runtime.run.timing import Launch


def launch(seconds, blocks, threads=128):
    return Launch(seconds, blocks, threads, shared_bytes=0, registers=32, local_bytes=0)


def test_a_kernel_that_is_launched_in_chunks_gets_the_time_of_all():
    chunks = [(7, launch(2, 100)), (7, launch(2, 100)), (7, launch(1, 40))]
    launches = merged([*chunks, (9, launch(3, 110))])
    assert in_order([(110, 128), (240, 128)], launches) == [launch(3, 110), launch(5, 240)]


def test_kernels_are_matched_by_their_threads_before_their_blocks():
    launches = [launch(1, 100, threads=64), launch(2, 300)]
    assert in_order([(100, 128), (300, 64), (5, 32)], launches) == [*launches[::-1], None]
