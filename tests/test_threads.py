"""Blocks of work on threads."""

import signal
import threading

import numpy as np
import pytest

from nearkin.engine.memory import touch
from nearkin.engine.threads import dwindling, limited_to, run_blocks, thread_count, watching


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_results_come_in_order_and_progress_ends_complete(n_jobs):
    told = []
    with watching(lambda *counts: told.append(counts)):
        found = run_blocks(lambda block: sum(run_blocks(abs, range(block), 1)), range(9), n_jobs)
    assert found == [sum(range(block)) for block in range(9)]
    assert len(told) == 9
    assert max(told) == (9, 9)


def test_the_first_error_is_raised_and_no_further_block_starts():
    started = []

    def work(block):
        started.append(block)
        return 1 / (block - 2)

    with pytest.raises(ZeroDivisionError):
        run_blocks(work, range(9), 1)
    assert started == [0, 1, 2]


@pytest.fixture
def ctrl_c_raises():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a job in the background ignores it
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_abandons_long_blocks(ctrl_c_raises):
    abandoned, started = threading.Event(), []

    def work(block):
        started.append(block)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        abandoned.wait(30)

    with pytest.raises(KeyboardInterrupt):
        run_blocks(work, range(9), 1, abandoned.set)
    assert abandoned.is_set()
    assert started == [0]


def test_an_error_abandons_the_other_blocks():
    abandoned = threading.Event()
    with pytest.raises(ZeroDivisionError):
        run_blocks(lambda block: 1 / block and abandoned.wait(30), [1, 0], 2, abandoned.set)
    assert abandoned.is_set()


def test_blocks_keep_the_limit_on_threads():
    with limited_to(7):
        assert run_blocks(lambda _: thread_count(None), range(4), 2) == [7] * 4


def test_touching_memory_is_no_step_of_progress():
    told = []
    with watching(lambda *counts: told.append(counts)):
        touch([np.empty(1 << 21)], 2)
    assert not told


@pytest.mark.parametrize("count", [1, 16, 1000, 123_457])
def test_dwindling_blocks_cover_all_and_never_grow(count):
    blocks = dwindling(count, 40, 9000, 16, 3)
    sizes = [block.stop - block.start for block in blocks]
    assert [at for block in blocks for at in range(count)[block]] == list(range(count))
    assert sizes == sorted(sizes, reverse=True)
