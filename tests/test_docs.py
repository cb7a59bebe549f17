"""The examples in the manual and in the docstrings give what they show, and links lead somewhere."""

import doctest
import inspect
import re

import matplotlib.pyplot as plt
import pytest
from manual import PAGES, ROOT, run_examples

import nearkin as nk

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

MODULES = [name for name in nk.__all__ if inspect.ismodule(getattr(nk, name))]
PUBLIC = {name: getattr(nk, name) for name in nk.__all__ if name not in MODULES} | {
    f"{module}.{name}": getattr(getattr(nk, module), name) for module in MODULES for name in getattr(nk, module).__all__
}
NUMBER = r"-?\d+\.?\d*(?:e-?\d+)?"


def words_and_numbers(text):
    return re.findall(r"[^\W\d]+", re.sub(NUMBER, " ", text)), list(map(float, re.findall(NUMBER, text)))


@each_page
def test_examples_give_what_the_page_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for example, output in run_examples(page):
        if example["output"] is not None:
            (words, numbers), (shown_words, shown_numbers) = map(words_and_numbers, (output, example["output"]))
            assert words == shown_words
            assert numbers == pytest.approx(shown_numbers, rel=0.01, abs=0.011)


@each_page
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_an_example_that_is_true(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    examples = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {"nk": nk}, name, None, None)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(examples)
    plt.close("all")
    assert tried
    assert not failed


def test_the_reference_has_every_public_name():
    listed = re.findall(r"^::: nearkin\.(\S+)", (ROOT / "docs" / "api.md").read_text("utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted(nk.__all__)
