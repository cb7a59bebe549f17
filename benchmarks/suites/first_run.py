"""The whole wait for a first answer, in a new process

nearkin keeps no cache, so the first process after an install takes as long as any other.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import tables
from benchmarks.harness import seconds, verdict
from benchmarks.suites.commands import MATRIX, NEIGHBORS, PRELUDE, write_files

READ = 'import pandas as pd; table = pd.read_csv("search.csv")\n'
OUR_SEARCH = READ + "import nearkin as nk; nk.NearestNeighbors(10).fit(table).kneighbors()"
THEIR_SEARCH = """
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder
numbers = MinMaxScaler(), make_column_selector(dtype_include="number")
encoded = make_column_transformer(numbers, remainder=OneHotEncoder(sparse_output=False)).fit_transform(table)
NearestNeighbors(n_neighbors=10).fit(encoded).kneighbors()
"""
DESCRIBE = """
import pandas as pd
t = pd.read_csv("all.csv")
t.describe(include="all").T.assign(kind=t.dtypes, missing=t.isna().sum()).to_csv("peer.csv")
"""


def side_by_side(folder, commands, rounds=7):
    """Return the least time of each command. They take turns, so that all meet the same machine."""
    times = {name: [] for name in commands}
    for _ in range(rounds):
        for name, arguments in commands.items():
            start = time.perf_counter()
            subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)
            times[name].append(time.perf_counter() - start)
    return {name: min(own) for name, own in times.items()}


def run():
    readme = "".join(
        re.findall(r"```python\n(.*?)```", (Path(__file__).parents[2] / "README.md").read_text(), re.DOTALL)
    )
    command = "-m nearkin {} --ignore y -o ours.csv".format
    races = [
        ("first search of 4,000 rows of adult", ["-c", OUR_SEARCH], {"scikit-learn": READ + THEIR_SEARCH}, 1.1),
        ("the README's example", ["-c", readme], {"importing scikit-learn and Polars": "import sklearn, polars"}, 1.5),
        (
            "`neighbors` on the penguins",
            command("neighbors all.csv -k 10").split(),
            {peer: PRELUDE + script for peer, script in NEIGHBORS.items()},
            1,
        ),
        ("`matrix` on the penguins", command("matrix some.csv").split(), {"SciPy": PRELUDE + MATRIX}, 1),
        ("`describe` on the penguins", command("describe all.csv").split(), {"pandas": DESCRIBE}, 1),
    ]
    with tempfile.TemporaryDirectory() as name:
        write_files(folder := Path(name), "penguins")
        tables.adult().dropna()[:4000].to_csv(folder / "search.csv", index=False)
        for work, arguments, peers, most in races:
            times = side_by_side(folder, {"": arguments} | {peer: ["-c", script] for peer, script in peers.items()})
            ours, peer = times.pop(""), min(times, key=times.get)
            yield {
                "work": work,
                "nearkin": seconds(ours),
                "fastest peer": f"{peer}: {seconds(times[peer])}",
                "share of its time": f"{ours / times[peer]:.2f}",
                "target": verdict(ours / times[peer], at_most=most, unit=""),
            }
