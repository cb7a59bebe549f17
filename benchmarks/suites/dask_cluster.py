"""Dask: two worker processes of one thread beside two local threads, and a table larger than a worker's memory"""

import os
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil
from distributed import Client, LocalCluster
from sklearn.frozen import FrozenEstimator

import nearkin as nk
from benchmarks import tables
from benchmarks.harness import seconds, timed, verdict

ROWS, FILES, K = 1_000_000, 8, 10
MEMORY_LIMIT = 1_000_000_000  # bytes for each worker, much of which the libraries take
LARGE_FILES, LARGE_FILE_ROWS, LARGE_COLUMNS = 53, 120_000, 20


@contextmanager
def two_workers(folder, memory_limit=None):
    """Start a cluster, and have each worker load the libraries, as the local run has."""
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            memory_limit=memory_limit,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            local_directory=folder,
            silence_logs=40,
        ) as cluster,
        Client(cluster) as client,
    ):
        warm_up()
        client.run(warm_up)
        yield client


def warm_up():
    import nearkin.distributed  # noqa: F401

    nk.NearestNeighbors().fit(nk.datasets.make_mixed(2000, library="pandas")[0]).kneighbors()


def write(parts, folder):
    folder.mkdir()
    for number, part in enumerate(parts):
        part.to_parquet(folder / f"{number:03}.parquet", index=False)
    return folder


def without_search(folder, shape):
    """Have Dask read the files, and hand back two arrays of a result's size that hold nothing."""
    parts, size = dd.read_parquet(folder).to_delayed(), (shape[0] // FILES, shape[1])
    blank = dask.delayed(lambda part, dtype: np.ones(size, dtype))
    chunks = [[da.from_delayed(blank(part, dtype), size, dtype) for part in parts] for dtype in (float, int)]
    return dask.compute(*map(da.concatenate, chunks))


def race(work, folder, queries, most=None):
    """Time reading the files, fitting, searching and having the result in this process."""
    local_time, expected = timed(
        lambda: nk.NearestNeighbors(K, n_jobs=2).fit(pd.read_parquet(folder)).kneighbors(queries), budget=8, most=5
    )
    cluster_time, found = timed(
        lambda: dask.compute(*nk.NearestNeighbors(K).fit(dd.read_parquet(folder)).kneighbors(queries)), 8, 5
    )
    assert all(map(np.array_equal, found, expected)), work
    ratio = cluster_time / local_time
    return {
        "work": work,
        "two threads": seconds(local_time),
        "two workers": seconds(cluster_time),
        "of which Dask alone": seconds(timed(lambda: without_search(folder, found[0].shape))[0]),
        "ratio": f"{ratio:.2f}x",
        "target": verdict(ratio, at_most=most),
    }


def million_rows(root):
    def in_files(table, name):
        return write((table.iloc[rows] for rows in np.array_split(np.arange(ROWS), FILES)), root / name)

    mixed = nk.datasets.make_mixed(ROWS, numeric=5, nominal=5, library="pandas", random_state=0)[0]
    mixed, uniform = in_files(mixed, "mixed"), in_files(tables.uniform(ROWS, 10, 10), "uniform")
    queries = tables.uniform(10_000, 10, 10, seed=1)
    with two_workers(root):
        yield race("make_mixed (5 + 5), each of a million rows", mixed, None, 1.8)
        yield race("uniform (10 + 10), 10,000 queries in a million rows", uniform, queries)
        yield race(
            "uniform (10 + 10), 100,000 queries in a million rows", uniform, tables.uniform(100_000, 10, 10, seed=1)
        )


def file_by_file(folder, distance, queries):
    """Search on this machine, with one file in memory at a time."""
    found = [
        nk.NearestNeighbors(K, metric=FrozenEstimator(distance)).fit(pd.read_parquet(file)).kneighbors(queries)
        for file in sorted(folder.iterdir())
    ]
    distances = np.hstack([part[0] for part in found])
    positions = np.hstack([part[1] + number * LARGE_FILE_ROWS for number, part in enumerate(found)])
    best = np.lexsort((positions, distances))[:, :K]
    return np.take_along_axis(distances, best, 1), np.take_along_axis(positions, best, 1)


@contextmanager
def watching_memory(processes):
    sizes, done = [], threading.Event()

    def watch():
        while not done.wait(0.02):
            sizes.extend(process.memory_info().rss for process in processes)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield sizes
    finally:
        done.set()


def beyond_memory(root):
    parts = (tables.uniform(LARGE_FILE_ROWS, LARGE_COLUMNS, seed=seed) for seed in range(LARGE_FILES))
    folder, queries = write(parts, root / "large"), tables.uniform(1000, LARGE_COLUMNS, seed=LARGE_FILES)
    size = sum(file.stat().st_size for file in folder.iterdir())
    assert min(size, 8 * LARGE_FILES * LARGE_FILE_ROWS * LARGE_COLUMNS) > MEMORY_LIMIT
    with two_workers(root, MEMORY_LIMIT) as client:
        processes = client.run(os.getpid)
        with watching_memory(list(map(psutil.Process, processes.values()))) as sizes:
            fit_time, search = timed(lambda: nk.NearestNeighbors(K).fit(dd.read_parquet(folder)), most=1)
            search_time, found = timed(lambda: dask.compute(*search.kneighbors(queries)), most=1)
        assert client.run(os.getpid) == processes, "a worker ran out of memory and was restarted"
    assert all(map(np.array_equal, found, file_by_file(folder, search.metric_, queries)))
    return {
        "table": f"{search.n_samples_fit_:,} rows of {LARGE_COLUMNS} numbers",
        "Parquet": f"{size / 1e6:,.0f} MB",
        "limit of a worker": f"{MEMORY_LIMIT / 1e6:,.0f} MB",
        "peak of a worker": f"{max(sizes) / 1e6:,.0f} MB",
        "fit": seconds(fit_time),
        f"{len(queries):,} queries": seconds(search_time),
    }


def run():
    with tempfile.TemporaryDirectory() as folder:
        yield from million_rows(Path(folder))
        yield beyond_memory(Path(folder))
