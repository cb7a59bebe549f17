"""What a reader sees of a clustering: the command's page, the plots and the views in a notebook."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from playwright.sync_api import expect, sync_playwright

import nearkin as nk
from nearkin.cli import run

SCRIPT = '"><script>alert(1)</script>'
LONG = "a_name_that_is_too_long_for_any_phone_" * 2
pytestmark = pytest.mark.filterwarnings("ignore::nearkin.NearkinWarning")


def three_groups(rows=150):
    rng, group = np.random.default_rng(0), np.arange(rows) % 3
    numbers = {name: (10 * group + rng.normal(size=rows)).round(2) for name in ("x", LONG)}
    return pd.DataFrame(numbers | {"kind": np.array(["Female", "Male", SCRIPT])[group]})


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """Run the command on a table, and return its labels and its page."""
    monkeypatch.chdir(tmp_path)

    def call(table, options=""):
        table.to_csv(file := tmp_path / "our_customers.csv", index=False)
        assert (
            run(["cluster", str(file), *options.split(), "--centers", "c.csv", "--report", "r.html", "-o", "o.csv"])
            == 0
        )
        return pd.read_csv("o.csv")["cluster"].to_numpy(), Path("r.html").read_text("utf-8")

    return call


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_in_a_browser(cluster):
    table = three_groups()
    cluster(table, "--method agglomerative")
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := Path("r.html").resolve().as_uri())
        expect(page.locator("h1")).to_have_text("Clusters in our customers")
        expect(page.locator("h1 + div > p").first).to_have_text("The 150 rows form 3 clusters. They stand well apart.")
        expect(page.locator("script")).to_have_count(0)
        for width in 1200, 360:
            page.set_viewport_size({"width": width, "height": 800})
            page.mouse.move(0, 0)
            expect(page.locator(".map p:visible")).to_have_count(0)
            page.locator(".map i").last.hover()
            expect(page.locator(".map p:visible")).to_contain_text(f"x: {table['x'].iloc[-1]}")
            expect(page.locator(".map p:visible")).to_contain_text(f"kind: {SCRIPT}")
            assert page.evaluate("document.documentElement.scrollWidth") == width
            assert page.locator("section, dl").evaluate_all("all => all.every(e => e.scrollWidth <= e.clientWidth)")
        colors = page.locator(".map i").evaluate_all("dots => dots.map(dot => getComputedStyle(dot).backgroundColor)")
        assert len(set(colors)) == len(set(zip(colors, table["kind"], strict=True))) == 3
        assert page.locator("img").evaluate_all("images => images.map(image => image.naturalWidth > 0)") == [True] * 2
        assert [url for url in requests if not url.startswith("data:")] == [address]


@pytest.mark.parametrize(
    ("options", "model"),
    [
        ("--method hdbscan --min-cluster-size 9 --min-samples 3", nk.HDBSCAN(9, 3)),
        ("--method agglomerative -k 4 --linkage ward", nk.AgglomerativeClustering(4, linkage="ward")),
    ],
)
def test_the_command_gives_the_librarys_clusters_with_a_row_for_each(cluster, options, model):
    table = three_groups()
    labels, page = cluster(table, options)
    np.testing.assert_array_equal(labels, model.fit_predict(table))
    assert "The hierarchy" in page
    centres = pd.read_csv("c.csv")
    assert len(centres.merge(table.assign(cluster=labels).drop_duplicates())) == labels.max() + 1 == len(centres)


def test_a_range_cuts_a_hierarchy_past_its_stray_rows(cluster):
    table = three_groups(300)
    table.loc[0, ["x", LONG]] = 32, -12
    labels, page = cluster(table, "--method agglomerative --linkage single")
    assert labels[0] == -1
    assert sorted(np.bincount(labels[1:])) == [99, 100, 100]
    assert "Not in any cluster: 1 row" in page


@pytest.mark.parametrize("method", ["hdbscan --min-cluster-size 80", "agglomerative"])
def test_a_page_says_when_there_are_no_clusters(cluster, method):
    labels, page = cluster(pd.DataFrame({"x": np.random.default_rng(0).normal(size=150)}), f"--method {method}")
    assert len(set(labels)) == 1
    assert "No clusters were found among the 150 rows." in page


@pytest.mark.parametrize("options", ["--method hdbscan -k 3", "--linkage ward", "--min-cluster-size 5"])
def test_an_option_of_another_method_is_refused(options, capsys):
    assert run(["cluster", "absent.csv", *options.split()]) == 1
    assert f"takes no {options.split()[-2]}." in capsys.readouterr().err


def test_the_silhouettes_of_a_choice_are_those_behind_its_verdict():
    choice = nk.choose_k(three_groups(), [2, 3, 4], sample_size=60, repeats=2, random_state=0)
    assert len(choice.judged_rows) == 60
    assert choice.best_silhouettes.mean() == choice.silhouette[1]


def test_a_name_has_the_trait_that_tells_its_cluster_from_the_likest():
    table = pd.DataFrame({name: list("ppqq") for name in "abc"} | {"d": list("xyxy")})
    labels = np.repeat(range(4), [5, 5, 50, 50])
    names = nk.cluster_profiles(table.iloc[labels], labels).names
    assert (names[0], names[1]) == ("a is p, d is x", "a is p, d is y")


def test_two_labels_have_two_hues():
    table = three_groups()[["kind"]]
    ax = nk.plot.profiles(nk.cluster_profiles(table, table["kind"]), ax=Figure().add_subplot())
    assert len({patch.get_facecolor() for patch in ax.patches}) == 3


@pytest.mark.parametrize("model", [nk.AgglomerativeClustering(3), nk.HDBSCAN(10)], ids=repr)
def test_a_dendrogram_shows_the_top_joins_and_counts_all_rows(model):
    ax = nk.plot.dendrogram(model.fit(three_groups()), leaves=3, ax=Figure().add_subplot())
    assert [label.get_text() for label in ax.get_xticklabels()] == ["50"] * 3
    assert {line.get_ydata()[-1] for line in ax.lines} == set(model.linkage_matrix_[-2:, 2])
    assert len({line.get_color() for line in ax.lines if not line.get_ydata()[0]}) == 3


def test_a_map_draws_each_label_in_a_colour_of_its_own():
    table = three_groups()
    points = nk.Embedding().fit_transform(table)
    ax = nk.plot.map(points, table["kind"], ax=Figure().add_subplot())
    np.testing.assert_array_equal(ax.collections[1].get_offsets(), points[::3])
    assert len({tuple(dots.get_facecolor()[0]) for dots in ax.collections}) == 3
    with pytest.raises(nk.NearkinError, match="Embedding"):
        nk.plot.map(table)


def test_results_have_a_view_for_notebooks_in_which_text_stays_text():
    table = three_groups().rename(columns={"x": SCRIPT})
    choice = nk.choose_k(table, [2, 3], repeats=1, random_state=0)
    labels = choice.best_model.labels_
    for result in choice, nk.cluster_profiles(table, labels), nk.class_recovery(table["kind"], labels):
        view = result._repr_html_()
        assert "&lt;script&gt;" in view
        assert "<script" not in view
        assert len(re.findall("<tr>", view)) >= 3
