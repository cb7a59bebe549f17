"""Blocks of work on threads."""

import io
import signal
import sys
import threading
import time

import joblib
import numpy as np
import pytest

import nearkin as nk
from nearkin.distances import fit_metric
from nearkin.engine.runtime import memory, threads
from nearkin.engine.runtime.memory import prefault
from nearkin.engine.runtime.threads import limited_to, run_blocks, shrinking_slices, thread_count, watching


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_results_come_in_order_and_progress_ends_complete(n_jobs):
    told = []
    with limited_to(n_jobs), watching(lambda *counts: told.append(counts)):
        found = run_blocks(lambda block: sum(run_blocks(abs, range(block))), range(9))
    assert found == [sum(range(block)) for block in range(9)]
    assert len(told) == 9
    assert max(told) == (9, 9)


def test_the_first_error_is_raised_and_no_further_block_starts():
    started = []

    def work(block):
        started.append(block)
        return 1 / (block - 2)

    with limited_to(1), pytest.raises(ZeroDivisionError):
        run_blocks(work, range(9))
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

    with limited_to(1), pytest.raises(KeyboardInterrupt):
        run_blocks(work, range(9), abandoned.set)
    assert abandoned.is_set()
    assert started == [0]


def test_an_error_abandons_the_other_blocks():
    abandoned = threading.Event()
    with limited_to(2), pytest.raises(ZeroDivisionError):
        run_blocks(lambda block: 1 / block and abandoned.wait(30), [1, 0], abandoned.set)
    assert abandoned.is_set()


def test_work_within_a_block_stays_on_its_thread():
    with limited_to(7):
        assert run_blocks(lambda _: thread_count(), range(4)) == [1] * 4
        assert run_blocks(lambda _: thread_count(), range(1)) == [7]


def test_the_default_follows_the_environment(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "5,2")
    assert thread_count() == 5
    with limited_to(3):
        assert thread_count() == 3


def test_the_default_respects_a_quota(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(threads, "_cores", threads._cores.__wrapped__)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # which joblib counts along with a container's quota
    assert thread_count() == 1


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_joblibs_workers_share_the_cores(monkeypatch, backend):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    counts = joblib.Parallel(2, backend=backend)(joblib.delayed(thread_count)() for _ in range(2))
    assert max(counts) <= max(1, joblib.cpu_count() // 2)


def test_memory_that_a_container_has_used_is_not_free(monkeypatch, tmp_path):
    for name, text in {"max": "1000", "current": "900", "stat": "anon 700\ninactive_file 150\n"}.items():
        (tmp_path / f"memory.{name}").write_text(text)
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert memory.free_bytes() == 250


def test_touching_memory_is_no_step_of_progress():
    told = []
    with watching(lambda *counts: told.append(counts)):
        prefault([np.empty(1 << 21)])
    assert not told


@pytest.mark.parametrize("count", [1, 16, 1000, 123_457])
def test_dwindling_blocks_cover_all_and_never_grow(count):
    blocks = shrinking_slices(count, 40, 9000, 16)
    sizes = [block.stop - block.start for block in blocks]
    assert [at for block in blocks for at in range(count)[block]] == list(range(count))
    assert sizes == sorted(sizes, reverse=True)


def test_long_calls_show_one_bar_in_a_terminal(monkeypatch):
    from nearkin import progress

    class Terminal(io.StringIO):
        def isatty(self):
            return True

    def slow_fit(*arguments):
        time.sleep(0.3)
        return fit_metric(*arguments)

    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setattr("nearkin.estimator.fit_metric", slow_fit)
    nk.NearestNeighbors().fit(np.random.default_rng(0).random((100, 2)))
    assert not sys.stderr.getvalue()
    nk.NearestNeighbors().fit(np.random.default_rng(0).random((6000, 2)))
    assert "Fitting" in sys.stderr.getvalue()
    assert not progress._shown
