"""Run the examples of the manual. Run this file to write their outputs and pictures into the pages again."""

import contextlib
import io
import re
import shlex
import subprocess
import sys
import tempfile
import textwrap
import warnings
from pathlib import Path

import matplotlib.pyplot as plt
import polars as pl

import nearkin as nk

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# Code, and what the page shows right under it.
_EXAMPLE = re.compile(
    r"^```(?P<language>python|sh)\n(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```\n)?"
    r"(?:\n!\[[^\]]*\]\((?P<picture>pictures/[^)]+)\))?",
    re.MULTILINE | re.DOTALL,
)


def _run_command(line):
    command = [sys.executable, "-m", *shlex.split(line)]
    done = subprocess.run(command, capture_output=True, check=True, encoding="utf-8")
    print(done.stderr + done.stdout, end="")


def run_examples(page):
    """Run a page's code in the current folder, and yield each example with its output. Commands run if one is shown."""
    plt.switch_backend("agg")
    nk.datasets.load_penguins().write_csv("penguins.csv")
    namespace = {"__name__": "__main__"}
    for example in _EXAMPLE.finditer(page.read_text("utf-8")):
        with contextlib.redirect_stdout(io.StringIO()) as output, pl.Config(tbl_width_chars=150, fmt_str_lengths=100):
            if example["language"] == "python":
                exec(compile(example["code"], page.name, "exec"), namespace)
            elif example["output"] is not None:
                _run_command(example["code"])
        yield example, output.getvalue()
        plt.close("all")


def _wrapped(line):
    return line if line.startswith(tuple("┌│╞└")) else textwrap.fill(line, 120, subsequent_indent="    ")


def refresh(page):
    text = page.read_text("utf-8")
    shift = 0
    for example, output in run_examples(page):
        if example["picture"]:
            plt.savefig(page.parent / example["picture"], dpi=90, bbox_inches="tight")
        if example["output"] is not None:
            start, end = example.span("output")
            output = "".join(f"{_wrapped(line)}\n" for line in output.splitlines())
            text, shift = text[: start + shift] + output + text[end + shift :], shift + len(output) - (end - start)
    page.write_text(text, "utf-8")


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    for page in [Path(name).resolve() for name in sys.argv[1:]] or PAGES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            refresh(page)
