"""A comparison in a terminal, in a notebook, as plots and as a page."""

import base64
import io
import re
import time
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import nearkin as nk
from nearkin import progress
from nearkin.datasets import make_mixed
from nearkin.plot.comparison import critical_difference, ranking, recall_by_class, score_by_k

AWKWARD = "<script>alert(1)</script>", r"$5 ^_ \nope$", "[/bold] :smile: 東京", "_a &amp; {{ 1 + 1 }}"


def axes():
    return Figure().add_subplot()


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags, self.texts, self.sources = set(), [], []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text)


@pytest.fixture(scope="module")
def awkward():
    X, y = make_mixed(80, numeric=2, nominal=2, n_classes=4, library="pandas", random_state=0)
    X.columns = AWKWARD
    return nk.compare(X, np.array(AWKWARD)[y], metrics=dict.fromkeys(AWKWARD, "gower"), cv=3)


@pytest.fixture(scope="module")
def several():
    tables = {f"t{n}": make_mixed(150, numeric=0, nominal=8, library="pandas", random_state=n) for n in range(6)}
    return nk.compare(tables, metrics=["gower", "hvdm", "coded-euclidean"], cv=3)


def test_users_text_stays_text_on_a_self_contained_page(awkward, tmp_path):
    returned = awkward.to_html(tmp_path / "page.html", title=AWKWARD[0])
    assert (tmp_path / "page.html").read_text(encoding="utf-8") == returned
    page = Parsed(returned)
    assert not page.tags & {"script", "link"}
    assert set(AWKWARD) <= set(page.texts)
    assert awkward.verdict in page.texts
    assert len(page.sources) == 4
    for source in page.sources:
        svg = ElementTree.fromstring(base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")))
        assert all(text in "".join(svg.itertext()) for text in AWKWARD)


def test_users_text_stays_text_in_a_terminal_and_a_notebook(awkward, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    assert all(re.search(f"^{re.escape(text)} +0\\.", repr(awkward), re.MULTILINE) for text in AWKWARD)
    assert set(AWKWARD) <= set(Parsed(awkward._repr_html_()).texts)


def test_the_ranking_shows_means_and_intervals(several):
    ax = axes()
    assert ranking(several, ax) is ax
    assert [label.get_text() for label in ax.get_yticklabels()] == several.summary.metric.tolist()
    intervals, points = ax.collections
    assert_allclose(points.get_offsets()[:4, 0], several.summary.accuracy[:4])
    assert_allclose(np.array(intervals.get_segments())[:4, :, 0], several.summary[["low", "high"]][:4])


def test_bars_join_the_distances_within_the_critical_difference(several):
    bars = [line.get_xdata() for line in critical_difference(several, axes()).lines if line.get_linewidth() > 2]
    ranks, reach = several.friedman.mean_ranks, several.friedman.critical_difference
    assert ranks[-1] - ranks[0] > reach
    for a in ranks:
        for b in ranks[ranks > a]:
            assert any(low <= a and b <= high for low, high in bars) == (b - a <= reach)


def test_curves_and_recalls_show_their_tables(several):
    assert_allclose(score_by_k(several, axes()).lines[0].get_xydata(), several.by_k[["k", "accuracy"]][:5])
    grid = recall_by_class(several, axes(), table="t2").collections[0].get_array()
    assert_allclose(grid.ravel(), several.recalls.query("table == 't2'").recall)
    with pytest.raises(ValueError, match="Choose from 't0'"):
        recall_by_class(several, axes())
    assert several.to_html().count("<img") == 3 + 6


@pytest.mark.parametrize(
    ("terminal", "patience", "show", "shown"),
    [(True, 0, True, True), (False, 0, True, False), (True, 60, True, False), (True, 0, False, False)],
)
def test_progress_is_for_long_runs_in_a_terminal(terminal, patience, show, shown, monkeypatch):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setattr("sys.stderr", stream)
    monkeypatch.setattr("os.environ", {"TERM": "xterm"})
    monkeypatch.setattr(progress, "PATIENCE", patience)
    with progress.progress_bar("[/work]", 2, show=show) as advance:
        advance()
        deadline = time.monotonic() + (10 if shown else 0.05)
        while "50%" not in stream.getvalue() and time.monotonic() < deadline:
            time.sleep(0.01)
    assert ("[/work]" in stream.getvalue() and "50%" in stream.getvalue()) if shown else not stream.getvalue()
