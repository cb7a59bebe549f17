"""`duplicates` finds copies with typos, and next to nothing elsewhere."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import nearkin as nk


def customers(rows, copies, seed=0):
    """Return made-up people, of whom the last are copies with two slips each, and each row's person."""
    rng = np.random.default_rng(seed)

    def words(count):
        return rng.choice(
            ["".join(rng.choice(list("abdeghiklmnoprstu"), rng.integers(4, 9))) for _ in range(count)], rows
        )

    table = pd.DataFrame({"first": words(200), "last": words(800), "street": words(600), "town": words(40)})
    table = table.assign(sex=rng.choice(["f", "m"], rows), phone=rng.integers(10**6, 10**7, rows))
    persons = np.append(np.arange(rows), rng.integers(rows, size=copies))
    table = table.iloc[persons].reset_index(drop=True)
    for row in range(rows, rows + copies):
        column = rng.integers(4)
        table.iloc[row, column] = table.iloc[row, column][:-1] + "x"
        table.iloc[row, rng.integers(5)] = None
    return table, persons


@pytest.mark.parametrize(("rows", "copies"), [(2000, 600), (2000, 1), (30, 4), (2000, 0)])
def test_copies_share_a_label(rows, copies):
    table, persons = customers(rows, copies)
    found = nk.duplicates(table)
    assert_array_equal(found.labels, persons)
    assert_array_equal(found.first_rows, np.arange(rows))
    assert (found.pairs["distance"] <= found.threshold).all()
    assert np.isnan(found.threshold) == (not copies) == ("No duplicates" in repr(found))


def test_the_order_of_the_rows_and_their_numbers_change_nothing():
    table, persons = customers(500, 100)
    order = np.random.default_rng(0).permutation(600)
    with pytest.warns(nk.NearkinWarning, match="row numbers: 'record_id'"):
        found = nk.duplicates(table.assign(record_id=[f"r{n}" for n in persons * 1000 + np.arange(600)]).iloc[order])
    assert_array_equal(found.labels, pd.factorize(persons[order])[0])
    assert found.threshold == nk.duplicates(table).threshold


def test_pairs_show_their_differences():
    table = {
        "key": ["a", "b", "c", "d", "e"],
        "name": ["Maria Gonzalez", "John Smith", "Maria Gonzales", "Wei Chen", "JOHN SMITH"],
        "phone": ["555-0142", "202-7781", "555-0142", "917-3306", "202-7781"],
    }
    found = nk.duplicates(table, id="key")
    assert found.pairs.drop("distance").rows() == [
        ("a", "c", "name Maria Gonzalez vs Maria Gonzales"),
        ("b", "e", "no difference"),
    ]
    assert "Maria Gonzales" in found._repr_html_()
    assert nk.duplicates(table, id="key", threshold=0).labels.tolist() == [0, 1, 2, 3, 1]


def test_rows_that_chance_makes_equal_and_nearly_empty_rows_are_no_copies():
    rng = np.random.default_rng(0)
    assert len(nk.duplicates(pd.DataFrame(rng.choice(list("abc"), (1000, 4)))).pairs) == 0
    assert len(nk.duplicates(nk.datasets.load_penguins()).pairs) == 0
    table, _ = customers(500, 0)
    table.loc[:20, ["first", "last", "street", "phone"]] = None
    assert len(nk.duplicates(table).pairs) == 0


def test_a_table_in_several_parts(monkeypatch):
    monkeypatch.setattr("nearkin.linkage.pairs._PART", 700)
    table, persons = customers(2000, 300)
    assert_array_equal(nk.duplicates(table).labels, persons)


def test_visits_are_no_copies_but_entries_from_two_sources_are():
    twice = pd.concat([table := customers(300, 0)[0], table])
    assert len(nk.duplicates(twice.assign(visit=np.repeat([1, 2], 300))).pairs) == 0
    assert len(nk.duplicates(twice.assign(source=np.repeat(["shop", "web"], 300))).pairs) == 300


@pytest.mark.parametrize("rows", range(5, 9))
def test_copies_in_a_handful_of_rows_are_not_put_down_to_chance(rows):
    people = [
        ("Maria Gonzalez", "12 Elm Street", "Leeds", "555-0142"),
        ("John Smith", "7 Mill Lane", "Bristol", "202-7781"),
        ("Maria Gonzales", "12 Elm St", "Leeds", "555-0142"),
        ("Wei Chen", "301 Harbour Road", "Cardiff", "917-3306"),
        ("Jon Smith", "7 Mill Lane", None, "202-7781"),
        ("Amara Okafor", "45 Kings Way", "Dundee", "646-9920"),
        ("Petra Novak", "9 Church Walk", "Exeter", "310-4458"),
        ("Tom Baker", "88 Station Parade", "York", "781-6023"),
    ]
    assert nk.duplicates(people[:rows]).labels.tolist() == [0, 1, 0, 2, 1, 3, 4, 5][:rows]
