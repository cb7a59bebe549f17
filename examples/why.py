"""Draw the README's picture from the figures in docs/benchmarks.md."""

import re
from pathlib import Path

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"
TIME = r"([\d.]+) (m?s)"
LINE = rf"^\| (\w+) \(([\d,]+) x \d+\) \| {TIME} \| {TIME} \(([^)]+)\) \| ([\d.]+)x"

lines = re.findall(LINE, (DOCS / "benchmarks.md").read_text("utf-8"), re.MULTILINE)
figure, axes = plt.subplots(figsize=(8, 6), layout="constrained")
for at, (_, _, ours, our_unit, theirs, their_unit, peer, ratio) in enumerate(lines):
    bars = [
        (ours, our_unit, -0.2, "#0b6fb8", f"nearkin, {float(ratio):.0f}x as fast"),
        (theirs, their_unit, 0.2, "0.7", peer),
    ]
    for time, unit, shift, colour, label in bars:
        bar = axes.barh(at + shift, float(time) / (1000 if unit == "ms" else 1), 0.38, color=colour)
        axes.bar_label(bar, [f"{time} {unit}  {label}"], padding=3, fontsize=8)
axes.set_yticks(range(len(lines)), [f"{name}, {rows} rows" for name, rows, *_ in lines])
axes.set(
    xscale="log", xlim=(0.005, 300), xlabel="seconds", title="Every row's 10 nearest, beside the fastest exact peer"
)
axes.invert_yaxis()
axes.spines[["top", "right"]].set_visible(False)
figure.savefig(DOCS / "pictures" / "speed.png", dpi=110)
