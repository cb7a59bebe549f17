"""Figures worked out by hand from the published formulas, and matrices from R."""

import json
import math

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_iris

import nearkin as nk

TABLE = {"t": [0, 1, 1, 5, 7, 10], "site": list("aaabbc")}
CLASSES = list("PPQPQQ")


@pytest.mark.parametrize(
    ("distance", "site", "expected"),
    [
        (nk.CodedEuclidean(), "c", 0.6875),
        (nk.HEOM(), "c", 1.1180),
        (nk.HVDM(1), "c", 1.3695),
        (nk.HVDM(), "c", 0.9932),
        (nk.HVDM(3), "c", 1.3695),
        (nk.HVDM(), "unseen", 0.8082),
        (nk.HVDM(), None, 1.0477),
        (nk.DVDM(), "c", 1.3333),
        (nk.IVDM(), "c", 1.0961),
        (nk.WVDM(), "c", 1.1441),
        (nk.Gower(), "c", 0.75),
        (nk.Gower(weights=[3, 1]), "c", 0.625),
        (nk.Gower(), None, 0.5),
        (nk.EstabrookRogers(step=1, reach="paper"), "c", 0.9310),
        (nk.EstabrookRogers(), "c", 0.9231),
        (nk.IchinoYaguchi(), "c", 0.6009),
    ],
    ids=str,
)
def test_the_running_example(distance, site, expected):
    assert distance.fit(TABLE, CLASSES).paired([[1.5, "a"]], [[6.5, site]]) == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize(("distance", "squares"), [(nk.IVDM(), [0.0048, 0.1940]), (nk.DVDM(), [0.2511, 0])], ids=str)
def test_sepal_lengths(distance, squares):
    iris = load_iris()
    found = distance.fit(iris.data[:, :1], iris.target).pairwise([[5.1]], [[5.0], [5.7]])
    assert_allclose(found[0] ** 2, squares, atol=5e-5)


@pytest.mark.parametrize(
    ("form", "pairs"), [("codes", [1 / 2, 1, 1 / 2]), ("rank", [5 / 9, 1, 4 / 9]), ("podani", [1 / 4, 1, 1 / 4])]
)
def test_ordinal_forms(form, pairs):
    gower = nk.Gower(ordinal=form, kinds={"g": list("LMH")}).fit({"g": list("LLMMMH")})
    assert_allclose(gower.condensed({"g": list("LMH")}), pairs)


def test_podani_between_numeric_levels():
    gower = nk.Gower(ordinal="podani", kinds=["ordinal"]).fit([[1], [1], [2], [2], [2], [4]])
    assert_allclose(gower.pairwise([[3], [9]], [[1], [2], [3], [4]]), [[1, 1 / 4, 0, 1 / 4], [1, 1 / 2, 1 / 2, 1 / 4]])


def test_estabrook_rogers_fades_to_its_reach():
    distance = nk.EstabrookRogers(step={"x": 1}, reach={"x": 2}).fit({"x": [0, 9]})
    assert_allclose(1 - distance.pairwise({"x": [0]}, {"x": [0, 1, 2, 3]}), [[1, 0.5, 0.2, 0]], atol=1e-15)


@pytest.mark.parametrize(("p", "expected"), [(0.5, 9), (1, 5), (2, 17**0.5), (math.inf, 4)])
def test_minkowski(p, expected):
    assert nk.Minkowski(p).fit([[0, 0], [1, 4]]).condensed([[0, 0], [1, 4]]) == expected


@pytest.mark.parametrize(
    ("scale", "expected"),
    [
        (None, 7),
        ("std", 1.75),
        ("4std", 7 / 16),
        ("max", 0.7),
        ("range", 0.7),
        ("sum", 7 / 24),
        ("rank", 4),
        ("iqr", 7 / 5.5),
        ({"t": 2}, 3.5),
    ],
)
def test_scalings(scale, expected):
    distance = nk.Minkowski(scale=scale).fit({"t": TABLE["t"]})
    assert distance.paired({"t": [0]}, {"t": [7]}) == pytest.approx(expected)


def test_scaling_corners():
    assert nk.Minkowski(scale="iqr").fit([[0]] * 9 + [[8]]).paired([[0]], [[2]]) == 0.25
    assert_allclose(nk.Minkowski(scale="rank").fit({"t": TABLE["t"]}).pairwise([[0]], [[6], [99], [-5]]), [[3.5, 5, 0]])
    assert nk.HEOM(scale="rank").fit({"t": TABLE["t"]}).paired([[0]], [[7]]) == pytest.approx(4 / 5)
    with pytest.raises(ValueError, match="'x' has negative values"):
        nk.HEOM(scale="sum").fit({"x": [-1, 2]})


def test_unseen_labels_stay_distinct_as_codes():
    distance = nk.CodedEuclidean().fit({"c": list("abc")})
    found = distance.pairwise({"c": list("uvu")}, {"c": list("uc")})
    assert found[0, 0] == found[2, 0] == 0 < found[1, 0]
    assert 0.25 <= found[0, 1] <= 0.5


KINDS = {"numeric": "quantitative", "symmetric_binary": "nominal", "asymmetric_binary": "asymmetric"}


def r_distance(output, settings):
    if output["function"] == "UBL":
        return getattr(nk, output["dist"])(**settings)
    if output["function"] == "dist":
        return nk.Minkowski(output["p"], **settings)
    return nk.Gower(ordinal={"podani": "podani", "metric": "rank", None: "codes"}[output.get("ord")], **settings)


def test_matrices_from_r(shared_data):
    folder, checked = shared_data / "reference", 0
    for spec in json.loads((folder / "spec.json").read_text())["tables"]:
        levelled = {column["name"]: str for column in spec["columns"] if "levels" in column}
        table = pd.read_csv(folder / spec["input"], dtype=levelled)
        classes = table.pop(spec["target"]) if "target" in spec else None
        queries = pd.read_csv(folder / spec["query"]) if "query" in spec else table
        for output in spec["outputs"]:
            if output["function"] == "gower_dist":  # pools the ranges, and is there for contrast
                continue
            kinds = {c["name"]: c.get("levels") or KINDS.get(c["type"], c["type"]) for c in spec["columns"]}
            kinds |= dict.fromkeys(output.get("drop", []), "ignore")
            weights = {c["name"]: c["weight"] for c in spec["columns"]} if output.get("weighted") else None
            found = (
                r_distance(output, {"kinds": kinds, "weights": weights}).fit(table, classes).pairwise(queries, table)
            )
            if queries is table:  # R doesn't compute the diagonal
                np.fill_diagonal(found, np.nan_to_num(found.diagonal()))
            expected = pd.read_csv(folder / output["file"], header=None)
            assert_allclose(found, expected, rtol=1e-10, atol=1e-12, err_msg=output["file"])
            checked += 1
    assert checked == 16
