"""The report of `nearkin cluster`."""

from typing import Any

import numpy as np
import polars as pl

from nearkin import plot
from nearkin.cli.job import Job
from nearkin.cli.notes import counted
from nearkin.cli.waiting import working
from nearkin.cluster import KChoice, Profiles, silhouette_samples
from nearkin.cluster.silhouette import sampled
from nearkin.cluster.weighting import weights_in_words
from nearkin.files import Document
from nearkin.report import Page

_JUDGED_ROWS = 5000
_PLOTTED_COLUMNS = 15


def cluster_page(
    job: Job, document: Document, model: Any, choice: KChoice | None, profiles: Profiles, centres: pl.DataFrame
) -> Page:
    """Return a page that shows what the clusters are like, and how far they can be trusted."""
    page, distance, clusters = Page(f"Clusters of {document.name}"), model.metric_, len(centres)
    page.text(
        f"{counted(len(document), 'row')} in {counted(clusters, 'cluster')}, "
        f"by {type(model).__name__} under the {type(distance).__name__} distance.",
        lead=True,
    )
    if choice is not None:
        page.text(choice.verdict)
    page.items(repr(profiles).splitlines())
    if any(profiles.traits.values()):
        page.heading("What sets each cluster apart")
        size = min(3.5 + 1.4 * clusters, 18), 1.5 + 0.5 * min(len(distance.weights_), _PLOTTED_COLUMNS)
        caption = "Each cluster against all other rows, in the columns where clusters differ most."
        page.plot(lambda ax: plot.profiles(profiles, top=_PLOTTED_COLUMNS, ax=ax), caption, size)
    page.heading("Centres")
    page.table(centres)
    _add_silhouettes(page, job, document, model)
    if choice is not None:
        page.heading("Number of clusters")
        caption = "Stability is how well the clusters of random halves of the rows agree with those of all rows."
        page.plot(lambda ax: plot.k_choice(choice, ax=ax), caption)
        page.table(choice.table)
    page.heading("Columns")
    page.text(weights_in_words(distance))
    names = list(distance.kinds_)
    kinds = [job.role(name, distance.kinds_[name]) for name in names]
    page.table({"column": names, "kind": kinds, "weight": [distance.weights_.get(name) for name in names]})
    return page


def _add_silhouettes(page: Page, job: Job, document: Document, model: Any) -> None:
    rows = sampled(len(document), _JUDGED_ROWS, np.random.default_rng(job.options.seed))
    labels = model.labels_[rows]
    if not 1 < len(np.unique(labels)) < len(rows):
        return
    with working("Judging the clusters"):
        widths = silhouette_samples(document.values[rows], labels, metric=model.metric_)
    page.heading("How distinct the clusters are")
    caption = "A row's silhouette is near 1 deep inside its cluster, and near 0 between two."
    caption += f" These are {len(rows):,} rows, chosen at random." * (len(rows) < len(document))
    page.plot(lambda ax: plot.silhouettes(widths, labels, ax=ax), caption, (8, 5))
