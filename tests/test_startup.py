import subprocess
import sys

import pytest

import nearkin as nk

HEAVY = {"numba", "llvmlite", "sklearn", "scipy", "pandas", "matplotlib"}


def loaded_by(code):
    code = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split())


def test_importing_loads_nothing_heavy():
    assert not (HEAVY | {"numpy", "polars"}) & loaded_by("import nearkin")


def test_a_distance_loads_nothing_heavy():
    assert not HEAVY & loaded_by("import nearkin as nk; t = nk.datasets.load_penguins(); nk.Gower().fit(t).pairwise(t)")


def test_an_estimator_loads_no_compiler():
    code = "import nearkin as nk; t = nk.datasets.load_penguins(); nk.KNeighborsClassifier().fit(t, t['island'])"
    assert not {"numba", "llvmlite", "nearkin.engine.kernels"} & loaded_by(code)


@pytest.mark.parametrize(
    ("command", "needed"), [("neighbors", ""), ("matrix", ""), ("describe", ""), ("match {0}", "scipy")]
)
def test_a_command_loads_only_what_it_needs(tmp_path, command, needed):
    nk.datasets.load_penguins().write_csv(file := tmp_path / "penguins.csv")
    line = [*command.format(file).split(), str(file), "-o", str(tmp_path / "out.csv")]
    assert HEAVY & loaded_by(f"from nearkin.cli import run; assert run({line}) == 0") <= {needed}
