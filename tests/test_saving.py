"""`save` and `load`: every model comes back, every format that was released opens, and no other file does harm."""

import io
import json
import pickle
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest
from saved_models import FOLDER, answers, fitted_models, made_up_table

import nearkin as nk
from nearkin.storage import archive, classes

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def models():
    return fitted_models()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.nk"


def close_to(number):
    return pytest.approx(number, rel=1e-9, abs=1e-12, nan_ok=True)


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name, values in found.items():
        assert values == [own if isinstance(own, str) else close_to(own) for own in expected[name]]


def test_every_model_comes_back(models, path):
    queries = made_up_table(60)[20:].assign(band=made_up_table().band.array)
    for model in models.values():
        nk.save(model, path)
        for twin in nk.load(path), pickle.loads(pickle.dumps(model)):
            assert type(twin) is type(model)
            assert json.dumps(answers(twin, queries)) == json.dumps(answers(model, queries))


@pytest.mark.parametrize("file", sorted(FOLDER.glob("*/*.nk")), ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_released_formats_open(file):
    expected = json.loads(file.with_name("answers.json").read_text())[file.stem]
    assert_same(answers(nk.load(file), pd.read_parquet(file.with_name("queries.parquet"))), expected)


def layout(files):
    """Return the attributes of each class in some files."""
    nodes = [node for file in files for node in json.loads(zipfile.ZipFile(file).read("model.json"))]
    return {(tag, name) for tag, contents in nodes if tag in classes.MODULES for name in ["", *contents[::2]]}


def test_the_format_changes_only_with_its_number(models, tmp_path):
    for name, model in fitted_models().items():
        nk.save(model, tmp_path / f"{name}.nk")
    written = layout(tmp_path.glob("*.nk"))
    assert written == layout(FOLDER.glob(f"format-{archive.FORMAT}/*.nk"))
    assert {tag for tag, _ in written} == set(classes.MODULES)


def test_a_loaded_model_lives_on(path):
    table = pl.DataFrame({"id": [2**60 + 1, None, 3], "x": [1.0, 2.0, 4.0], "tags": [["a"], ["a", "b"], []]})
    nk.save(nk.NearestNeighbors(1, id="id").fit(table), path)
    search = nk.load(path).add({"id": 9, "x": 3.9, "tags": ["b"]}).remove([2])
    found = search.similar([{"x": 1, "tags": ["a"]}, {"x": 4, "tags": []}])
    assert found.select("neighbor", "tags").rows() == [(2**60 + 1, ["a"]), (9, ["b"])]


def test_a_model_from_dask_is_saved_whole(path):
    import dask
    import dask.dataframe as dd

    table = made_up_table(200)[["age", "sex", "mass"]]
    with dask.config.set({"scheduler": "synchronous", "nearkin.shard-size": "2 kB"}):
        nk.save(nk.KNeighborsRegressor(3, metric="gower").fit(dd.from_pandas(table, 4), table.mass), path)
    expected = nk.KNeighborsRegressor(3, metric="gower").fit(table, table.mass).predict(table)
    assert nk.load(path).predict(table) == pytest.approx(expected)


def test_the_file_holds_rows_and_no_index_and_no_removed_cells(path):
    rows = np.random.default_rng(0).random((20_000, 5))
    nk.save(model := nk.KNeighborsRegressor(3, metric="gower").fit(rows, rows[:, 0]), path)
    assert max(path.stat().st_size, len(pickle.dumps(model))) < 1.3 * rows.nbytes
    nk.save(nk.NearestNeighbors(id="id").fit({"id": ["Ann", "Secret"], "x": [1, 2.0]}).remove([1]), path)
    assert b"Ann" in path.read_bytes()
    assert b"Secret" not in path.read_bytes()


def test_what_cannot_be_saved_leaves_the_old_file(path):
    class Own(nk.Gower):
        pass

    path.write_text("old")
    table = {"x": [1, 2, 3]}
    for model, message in (
        (nk.KNeighborsRegressor(1, metric="gower", weights=lambda d: d + 1).fit(table, [1, 2, 3]), "holds <function"),
        (Own().fit(table), "holds Own"),
        (nk.Gower(), "not fitted"),
        ("model.nk", "takes a fitted"),
    ):
        with pytest.raises(nk.NearkinError, match=message):
            nk.save(model, path)
    assert [(file.name, file.read_text()) for file in path.parent.iterdir()] == [("model.nk", "old")]


def rewrite(path, changes, signed=False):
    """Replace some members of an archive. If `signed`, its checksum is made to fit."""
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()} | changes
    header = json.loads(members.pop("header.json"))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name, data in members.items():
            new.writestr(name, data)
        new.writestr("header.json", json.dumps(header | ({"checksum": archive._checksum(new)} if signed else {})))


def test_a_cut_or_altered_file_is_refused(models, path):
    nk.save(models["regressor"], path)
    whole, rng, queries = path.read_bytes(), np.random.default_rng(0), made_up_table()[:3]
    for length in 0, 10, len(whole) // 2, len(whole) - 1:
        path.write_bytes(whole[:length])
        with pytest.raises(nk.NearkinError, match="is damaged"):
            nk.load(path)
    refused = 0
    for at in rng.integers(len(whole), size=300):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :])
        try:
            assert_same(answers(nk.load(path), queries), answers(models["regressor"], queries))
        except nk.NearkinError:
            refused += 1
    assert refused > 200


def npy(array, **header):
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), np.lib.format.header_data_from_array_1_0(array) | header)
    return file.getvalue() + (pickle.dumps(array) if array.dtype == object else array.tobytes())


@pytest.mark.parametrize(
    ("changes", "signed", "message"),
    [
        ({"header.json": '{"format": 99, "nearkin": "7.0"}'}, False, "newer format 99.* Upgrade nearkin to 7.0"),
        ({"0.npy": npy(np.zeros(3))}, False, "have changed"),
        ({"0.npy": bytes(1 << 27)}, True, "too large"),
        ({"0.npy": npy(np.zeros(3), shape=(10**12,))}, True, "shorter than it says"),
        ({"0.npy": npy(np.array([print], object))}, True, "Object arrays cannot be loaded"),
        ({"model.json": '[["os.system", ["echo"]]]'}, True, "is damaged"),
        ({"model.json": "[" * 100_000}, True, "is damaged"),
    ],
    ids=["newer", "replaced", "bomb", "long", "pickle", "code", "deep"],
)
def test_other_files_get_a_clear_error(models, path, changes, signed, message):
    nk.save(models["minkowski"], path)
    rewrite(path, changes, signed)
    with pytest.raises(nk.NearkinError, match=message):
        nk.load(path)
