"""The compiled library: its calls are checked, and a stale one is never run."""

import json
import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest

import nearkin as nk
from nearkin.engine import pairwise
from nearkin.engine.clustering.points import Points
from nearkin.engine.plan import Plan, Term
from nearkin.engine.runtime import forms, library
from nearkin.engine.runtime.library import Library, kernels
from nearkin.engine.search.filters import Allowed, Groups
from nearkin.engine.search.index import Index
from nearkin.engine.votes import SINGLE_ROWS, Ballot

DISTANCES, OUT = np.array([[1.0, 2.0], [3.0, 4.0]]), np.empty(2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((DISTANCES.astype("f4"), SINGLE_ROWS, 1, OUT), "distances must be .* float64"),
        ((DISTANCES.astype("i8"), SINGLE_ROWS, 1, OUT), "distances must be .* float64"),
        ((DISTANCES.astype(">f8"), SINGLE_ROWS, 1, OUT), "distances must be"),
        ((DISTANCES[0], SINGLE_ROWS, 1, OUT), "distances must be .* 2 dimensions"),
        ((DISTANCES.T, SINGLE_ROWS, 1, OUT), "distances must be a C-contiguous"),
        ((DISTANCES, None, 1, OUT), "sizes must be"),
        ((DISTANCES, SINGLE_ROWS, 1.5, OUT), "k must be int"),
        ((DISTANCES, SINGLE_ROWS, 2**70, OUT), "k must be int"),
        ((DISTANCES, SINGLE_ROWS, 1), "the arguments must be a tuple of 4"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(TypeError, match=f"find_kth_distances, {message}"):
        kernels.find_kth_distances(*arguments)


def test_the_fields_of_a_tuple_are_checked_too():
    with pytest.raises(TypeError, match=r"ballot\.lengths must be .* int64"):
        kernels.find_base_shares(Ballot(DISTANCES, SINGLE_ROWS, DISTANCES, OUT), 0.0, OUT)
    with pytest.raises(TypeError, match="ballot must be a tuple of 4"):
        kernels.find_base_shares("text", 0.0, OUT)


def test_read_only_arrays_and_numpys_numbers_pass():
    fixed = DISTANCES.copy()
    fixed.flags.writeable = False
    kernels.find_kth_distances(fixed, SINGLE_ROWS, np.int32(2), OUT)
    assert OUT.tolist() == [2, 4]


def test_the_checked_form_checks_indexes_and_vectors():
    checked = Library(forms.CHECKED)
    with pytest.raises(IndexError):
        checked.find_kth_distances(DISTANCES, SINGLE_ROWS, 1, np.empty(1))
    with pytest.raises(IndexError):
        checked.probe_power(np.ones(17), 0.3)


def test_sizes_are_checked_where_the_engine_is_entered():
    plan, rows, narrow = Plan.of([Term()] * 3, 2), np.zeros((5, 3)), np.zeros((5, 2))
    index, points = Index(plan, rows), Points(plan, rows, np.ones(5))
    for call in (
        lambda: Index(plan, narrow),
        lambda: Index(plan, rows[:0]),
        lambda: index.nearest(narrow, 1),
        lambda: index.nearest(rows, 0),
        lambda: index.nearest(rows, 1, allowed=Allowed(groups=Groups(np.arange(5), np.arange(4)))),
        lambda: index.nearest(rows, 1, allowed=Allowed(mask=np.ones(4, bool))),
        lambda: index.nearest(rows, 1, allowed=Allowed(keys=np.ones((5, 1)))),
        lambda: index.within(narrow, 1.0),
        lambda: pairwise.matrix(plan, rows, narrow),
        lambda: pairwise.paired(plan, rows, rows[:4]),
        lambda: Points(plan, narrow, np.ones(5)),
        lambda: points.nearest(narrow),
        lambda: points.nearest(rows[:0]),
        lambda: points.to_own(rows[:2], np.arange(5)),
    ):
        with pytest.raises(ValueError, match=r"needs|must"):
            call()


def test_a_stale_or_missing_library_is_not_run(monkeypatch, tmp_path):
    built = forms.library_path(forms.this_platform(), "portable")
    monkeypatch.setattr(library, "library_path", lambda *_: tmp_path / built.name)
    with pytest.raises(RuntimeError, match=r"is missing.*make kernels"):
        Library("portable").register_doubles()
    copy, sources = Path(shutil.copy(built, tmp_path)), json.loads(forms.sources_path(built).read_text())
    forms.sources_path(copy).write_text(json.dumps(sources))
    assert Library("portable").register_doubles() == 4
    assert {"engine/plan.py", "engine/compile/entry.py", "engine/kernels/terms.py"} <= sources.keys()
    forms.sources_path(copy).write_text(json.dumps(sources | {"engine/kernels/terms.py": 0}))
    with pytest.raises(RuntimeError, match="older than its source"):
        Library("portable").register_doubles()


def test_a_form_can_be_forced_if_the_processor_runs_it(monkeypatch):
    monkeypatch.setenv("NEARKIN_KERNELS", "portable")
    assert library.chosen_form() == "portable"
    monkeypatch.setattr(library, "usable_forms", lambda: ["portable"])
    monkeypatch.setenv("NEARKIN_KERNELS", "avx512")
    with pytest.raises(RuntimeError, match="runs only portable"):
        library.chosen_form()


def test_the_tests_compile_with_the_builds_tools():
    project = tomllib.loads((Path(nk.__file__).parents[2] / "pyproject.toml").read_text())
    assert set(project["dependency-groups"]["kernels"]) <= set(project["build-system"]["requires"])
