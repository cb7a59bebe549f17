"""The command line, as whole processes, beside scripts that do the same with pandas and its kin.

The small file is the complete rows of penguins and the large one those of adult. The peers get the one-hot table on
which the Manhattan distance is Gower's. Where they need a matrix, the large file is a part of adult, as each line says.
For neighbours and votes on the one-hot table faiss is quicker than scikit-learn, both to load and to run.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import nearkin as nk
from benchmarks import tables
from benchmarks.harness import race, seconds, timed, verdict

PRELUDE = """
import numpy as np, pandas as pd
def encoded(table, hot=0.5):
    numbers = table.select_dtypes("number")
    scaled = (numbers - numbers.min()) / (numbers.max() - numbers.min())
    return np.hstack([scaled, hot * pd.get_dummies(table.drop(columns=numbers.columns), dtype=float)])
"""
LINES = """
rows, ranks = np.indices(d[:, 1:].shape).reshape(2, -1)
lines = {"query": rows, "rank": ranks + 1, "neighbor": i[:, 1:].ravel(), "distance": d[:, 1:].ravel() / t.shape[1]}
"""
SEARCH = 't = pd.read_csv("all.csv").drop(columns="y"); x = encoded(t)\n'
SHOW = """
lines = pd.DataFrame(lines); theirs, ours = (t.iloc[lines[end]].astype(str).to_numpy() for end in ("neighbor", "query"))
apart = np.column_stack([
    abs(v[lines["neighbor"]] - v[lines["query"]]) / np.ptp(v) if v.dtype.kind in "if" else theirs[:, c] != ours[:, c]
    for c, v in enumerate(t[name].to_numpy() for name in t)
])
top, at = np.argsort(-apart)[:, :3].T, np.arange(len(lines))
why = [t.columns.to_numpy()[c] + " " + theirs[at, c] + " vs " + ours[at, c] for c in top]
lines[t.columns], lines["why"] = theirs, why[0] + "; " + why[1] + "; " + why[2]
"""
WRITE = 'pd.DataFrame(lines).to_csv("peer.csv", index=False)'
SEARCHES = {
    "faiss": "import faiss; x = np.float32(x); d, i = faiss.knn(x, x, 11, metric=faiss.METRIC_L1)",
    "SciPy": "from scipy.spatial import KDTree; d, i = KDTree(x).query(x, 11, p=1, workers=-1)",
}
NEIGHBORS = {peer: SEARCH + search + LINES + WRITE for peer, search in SEARCHES.items()}
SHOWN = {peer: SEARCH + search + LINES + SHOW + WRITE for peer, search in SEARCHES.items()}
MATRIX = """
from scipy.spatial.distance import pdist, squareform
t = pd.read_csv("some.csv").drop(columns="y")
pd.DataFrame(squareform(pdist(encoded(t), "cityblock")) / t.shape[1]).to_csv("peer.csv")
"""
VOTE = """
import faiss
def vote(known, y, new, k):
    codes, classes = pd.factorize(y)
    votes = codes[faiss.knn(np.float32(new), np.float32(known), k, metric=faiss.METRIC_L1)[1]]
    return classes[np.eye(len(classes))[votes].sum(axis=1).argmax(axis=1)]
"""
PREDICT = """
known, new = pd.read_csv("most.csv"), pd.read_csv("few.csv")
x = encoded(pd.concat([known, new]).drop(columns="y"))
new.assign(predicted=vote(x[: len(known)], known["y"], x[len(known) :], 5)).to_csv("peer.csv", index=False)
"""
IMPUTE = """
from sklearn.impute import KNNImputer
t = pd.read_csv("incomplete.csv"); numbers = t.select_dtypes("number")
low, span = numbers.min(), numbers.max() - numbers.min()
hot = {c: pd.get_dummies(t[c], dtype=float).mask(t[c].isna()) for c in t if c not in numbers}
x = KNNImputer().fit_transform(np.hstack([(numbers - low) / span, *hot.values()])); at = numbers.shape[1]
t[numbers.columns] = x[:, :at] * span.values + low.values
for c, part in hot.items():
    t[c] = part.columns[x[:, at : at + part.shape[1]].argmax(1)]; at += part.shape[1]
t.to_csv("peer.csv", index=False)
"""
CLUSTER = """
from sklearn.cluster import KMeans
t = pd.read_csv("all.csv")
labels = KMeans(4, n_init=10, random_state=0).fit_predict(encoded(t.drop(columns="y"), 0.5**0.5))
t.assign(cluster=labels).to_csv("peer.csv", index=False)
"""
MATCH = """
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
cases, pool = pd.read_csv("few.csv"), pd.read_csv("most.csv")
both = pd.concat([cases, pool]).drop(columns="y"); x = encoded(both)
d = cdist(x[: len(cases)], x[len(cases) :], "cityblock") / both.shape[1]; i, j = linear_sum_assignment(d)
pd.DataFrame({"case": i, "match": j, "distance": d[i, j]}).to_csv("peer.csv", index=False)
"""
COMPARE = """
t = pd.read_csv("all.csv"); x, y = encoded(t.drop(columns="y")), t["y"]; folds = np.arange(len(t)) % 10
scores = [np.mean(vote(x[folds != f], y[folds != f], x[folds == f], 3) == y[folds == f].values) for f in range(10)]
pd.DataFrame({"metric": ["gower"], "accuracy": [np.mean(scores)]}).to_csv("peer.csv", index=False)
"""


def same_distances(ours, theirs):
    return np.allclose(ours["distance"], theirs["distance"], atol=1e-5)


def same_matrix(ours, theirs):
    return np.allclose(ours.to_numpy(), theirs.to_numpy())


def same_votes(ours, theirs):
    return (ours["predicted"] == theirs["predicted"]).mean() > 0.97  # they break ties differently


def alike_and_complete(ours, theirs):
    texts = [name for name in ours.columns if ours[name].dtype == pl.String]
    return not ours.null_count().sum_horizontal().item() and (ours[texts] == theirs[texts]).to_numpy().mean() > 0.95


def as_many_clusters(ours, theirs):
    return len(ours) == len(theirs) and ours["cluster"].n_unique() == theirs["cluster"].n_unique()


def same_total(ours, theirs):
    return np.isclose(ours["distance"].sum(), theirs["distance"].sum())


def same_accuracy(ours, theirs):
    return abs(ours.filter(metric="gower")["accuracy"].item() - theirs["accuracy"].item()) < 0.01


COMMANDS = {
    "neighbors all.csv -k 10 --ignore y": (NEIGHBORS, same_distances),
    "neighbors all.csv -k 10 --ignore y --show": (SHOWN, same_distances),
    "matrix some.csv --ignore y": ({"SciPy": MATRIX}, same_matrix),
    "predict most.csv --query few.csv --target y --metric gower -k 5": ({"faiss": VOTE + PREDICT}, same_votes),
    "impute incomplete.csv --metric gower --no-check": ({"scikit-learn": IMPUTE}, alike_and_complete),
    "cluster all.csv -k 4 --metric heom --ignore y": ({"scikit-learn": CLUSTER}, as_many_clusters),
    "match few.csv most.csv --ignore y": ({"SciPy": MATCH}, same_total),
    "compare all.csv --target y --metric gower -k 3": ({"faiss": VOTE + COMPARE}, same_accuracy),
}
WITHOUT_PEERS = (
    "duplicates all.csv",
    "neighbors most.csv --ignore y --save search.nk",
    "neighbors few.csv --model search.nk",
    "predict most.csv --query few.csv --target y --save predictor.nk",
    "predict few.csv --model predictor.nk",
    "outliers most.csv --save detector.nk",
    "outliers few.csv --model detector.nk",
)


def write_files(folder, name):
    """Write the files that the commands read, and return the number of rows in each."""
    X, y = tables.mixed(name)
    table = X.assign(y=y).dropna().sample(frac=1, random_state=0)
    few = min(len(table) // 5, 3000)
    files = {"all": table, "few": table[:few], "most": table[few:], "some": table[:2500]}
    files["incomplete"] = tables.with_missing(table[:10_000], 0.05)
    for stem, rows in files.items():
        rows.to_csv(folder / f"{stem}.csv", index=False)
    return {f"{stem}.csv": len(rows) for stem, rows in files.items()}


def process(folder, *arguments, budget=3.0):
    def work():
        subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)

    return timed(work, budget, most=3)[0]


def time_commands(folder, name):
    sizes = write_files(folder, name)
    for line, (peers, agree) in COMMANDS.items():
        command, *words = line.split()
        arguments = "-m", "nearkin", command, *words, "-o", "ours.csv"
        ours, theirs = process(folder, *arguments), {}
        for peer, script in peers.items():
            theirs[peer] = process(folder, "-c", PRELUDE + script, budget=2)
            assert agree(*(pl.read_csv(folder / file, infer_schema_length=None) for file in ("ours.csv", "peer.csv")))
        rows = " and ".join(f"{sizes[word]:,}" for word in words if word in sizes)
        yield race(f"`{command}{' --show' * ('--show' in words)}`, {rows} rows of {name}", ours, theirs)


def time_without_peers(folder, name):
    for line in WITHOUT_PEERS:
        time = process(folder, "-m", "nearkin", *line.split(), "-o", "ours.csv")
        yield {"without a peer": f"`{line}` on {name}", "nearkin": seconds(time), "target": ""}


def time_reading(folder):
    flights, numbers = tables.from_r("nycflights13", "flights"), tables.uniform(200_000, 20)
    files = {
        **{name: (tables.mixed(name)[0], {}) for name in ("penguins", "adult")},
        "flights": (flights, {}),
        "200,000 x 20 numbers": (numbers, {}),
        "the same with decimal commas": (numbers, {"sep": ";", "decimal": ","}),
        "200 x 5,000 numbers": (tables.uniform(200, 5000), {}),
    }
    path = folder / "table.csv"
    for name, (table, dialect) in files.items():
        own = {"separator": ";", "decimal_comma": True} if dialect else {}
        pl.from_pandas(table).write_csv(path, **own)
        ours, found = timed(lambda: nk.read_table(path), 1, most=50)
        polars, expected = timed(lambda own=own: pl.read_csv(path, **own), 1, most=50)
        pandas, _ = timed(lambda dialect=dialect: pd.read_csv(path, **dialect), 1, most=50)
        assert found.select(pl.selectors.numeric()).equals(expected.select(pl.selectors.numeric()))
        yield {
            "reading CSV": name,
            "read_table": seconds(ours),
            "Polars, told the dialect": seconds(polars),
            "pandas, told the dialect": seconds(pandas),
            "times Polars'": f"{ours / polars:.1f}x",
            "target": verdict(ours / polars, None, 2),
        }


def run():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for table in ("penguins", "adult"):
            yield from time_commands(folder, table)
            yield from time_without_peers(folder, table)
        for line, most in {"--help": 0.3, "predict --help": 0.3, "describe all.csv --target y": None}.items():
            time = process(folder, "-m", "nearkin", *line.split())
            yield {"without a peer": f"`{line}`", "nearkin": seconds(time), "target": verdict(time, None, most, " s")}
        yield from time_reading(folder)
