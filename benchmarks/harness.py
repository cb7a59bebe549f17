"""Timing, peak memory, and results as Markdown tables."""

import platform
import threading
import time
from importlib.metadata import version

import psutil

from nearkin.engine.runtime.library import chosen_form
from nearkin.engine.runtime.threads import thread_count


def timed(work, budget=2.0, most=7):
    """Return the least time of some runs, and the last result. Runs repeat until the budget of seconds is spent."""
    times = []
    while not times or (sum(times) < budget and len(times) < most):
        result = None  # so that no run is charged for freeing the last one's
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def peak_memory(work):
    """Return how many bytes the process grew by at most while it did the work, and the result."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch():
        while not done.wait(0.002):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = work()
        sizes.append(process.memory_info().rss)
    finally:
        done.set()
        watcher.join()
    return max(sizes) - sizes[0], result


def seconds(value):
    return f"{value:,.0f} s" if value >= 100 else f"{value:.3g} s" if value >= 0.9995 else f"{value * 1e3:.3g} ms"


def verdict(value, at_least=None, at_most=None, unit="x"):
    """Return the cell that gives a target, and says so if it was missed."""
    if at_least is not None:
        return f"≥ {at_least:g}{unit}" + " **missed**" * bool(value < at_least)
    return "" if at_most is None else f"≤ {at_most:g}{unit}" + " **missed**" * bool(value > at_most)


def race(work, ours, peers, target=2):
    """Return the result for our time beside the fastest of the peers', which are given by name."""
    peer = min(peers, key=peers.get)
    ratio = peers[peer] / ours
    return {
        "work": work,
        "nearkin": seconds(ours),
        "fastest peer": f"{seconds(peers[peer])} ({peer})",
        "ratio": f"{ratio:,.1f}x",
        "target": verdict(ratio, at_least=target),
    }


def print_table(results):
    """Print dicts as they come. A result with other keys than the last starts a new table."""
    header = None
    for result in results:
        if list(result) != header:
            print("\n" * (header is not None) + f"| {' | '.join(result)} |\n|{'---|' * len(result)}")
            header = list(result)
        print(f"| {' | '.join(map(str, result.values()))} |", flush=True)


def describe_machine():
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scipy", "scikit-learn", "faiss-cpu"))
    return f"{thread_count()} threads, {chosen_form()} kernels, Python {platform.python_version()}, {libraries}"
