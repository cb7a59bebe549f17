"""Repeat the experiments of Doherty, Adams and Davey (2004) on fractional norms and normalisation.

    python examples/doherty_2004.py [FOLDER]

Wine and WDBC come from scikit-learn. Two more tables are read from the folder; docs/papers.md lists its files.
"""

import argparse
from pathlib import Path

import pandas as pd
from sklearn.datasets import load_breast_cancer, load_wine

import nearkin as nk

# The paper gives no constants. These are the ones that are commonly quoted.
NEURAL_GAS = nk.NeuralGas(max_iter=10_000, learning_rate=(0.5, 0.005), neighborhood=(10, 0.01))
K_MEANS = nk.KMeans(centers="mean", init="random", n_init=1)


def load_tables(folder):
    tables = {
        "WDBC": load_breast_cancer(return_X_y=True, as_frame=True),
        "Wine": load_wine(return_X_y=True, as_frame=True),
    }
    if folder:
        for name, file in (("Image Segmentation", "image_segmentation_train.csv"), ("Ionosphere", "ionosphere.csv")):
            table = pd.read_csv(folder / file)
            tables[name] = table.drop(columns="class"), table["class"]
    return dict(sorted(tables.items()))


def same_class_neighbours(X, y):
    """Return Tables I and II."""
    return nk.neighbor_counts(X, y).pivot(index=["scale", "k"], columns="p", values="count").loc[["raw", "range"]]


def purity(X, y, clusterers):
    """Return Tables III and IV, in percent, with half the width of each 95% interval."""
    found = nk.recovery_by_norm(X, y, clusterers=clusterers, method="purity")
    found = found.assign(purity=100 * found.recovery, within=100 * (found.recovery - found.low))
    table = found.pivot(index=["clusterer", "train_p", "assign_p"], columns="scale", values=["purity", "within"])
    return table.reindex(columns=["raw", "range"], level="scale")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", nargs="?", type=Path)
    for name, (X, y) in load_tables(parser.parse_args().folder).items():
        print(f"\n{name}: same-class rows among the k nearest\n{same_class_neighbours(X, y)}")
        recovered = purity(X, y, {"K-means": K_MEANS, "Neural Gas": NEURAL_GAS})
        print(f"\n{name}: class recovery\n{recovered.round(1)}")
