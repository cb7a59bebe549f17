import subprocess
import sys


def run(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()


def test_importing_loads_nothing_heavy():
    loaded = run("import sys, nearkin; print(*sys.modules)")
    assert not {"numpy", "numba", "sklearn", "scipy", "polars", "pandas", "matplotlib"} & set(loaded)


def test_a_second_process_compiles_nothing():
    code = """
import nearkin as nk
from numba.core import event
with event.install_recorder("numba:compile") as recorder:
    nk.NearestNeighbors().fit(nk.datasets.load_penguins()).kneighbors()
print(len(recorder.buffer))
"""
    run(code)
    assert run(code) == ["0"]
