"""The report of `nearkin cluster`."""

from pathlib import Path

import numpy as np
import polars as pl
from sklearn.frozen import FrozenEstimator

from nearkin import plot
from nearkin.arrays import Floats, Ints
from nearkin.cli.clusterings import Clustering
from nearkin.cli.job import Job
from nearkin.cli.source import Source
from nearkin.cluster import Profiles, silhouette_samples
from nearkin.cluster.silhouette import sampled
from nearkin.cluster.traits import percent
from nearkin.cluster.verdict import separation_in_words
from nearkin.embedding import Embedding
from nearkin.messages import counted
from nearkin.plot.axes import cluster_color
from nearkin.report import Card, Dot, Page
from nearkin.report.cells import shown_value
from nearkin.waiting import working

_JUDGED_ROWS, _MAPPED_ROWS, _LANDMARKS = 5000, 1500, 500
_SHOWN_CLUSTERS, _HOVERED_COLUMNS = 20, 12
_SIZE = 6, 3.6  # inches, which can still be read on a phone


def cluster_page(
    job: Job, file: str, document: Source, found: Clustering, profiles: Profiles, centres: pl.DataFrame
) -> Page:
    """Return a page that shows what the clusters are like, and how far they can be trusted."""
    page = Page(_title(file))
    widths, judged = _silhouettes(job, document, found)
    page.text(_verdict(found, widths), lead=True)
    page.text(f"{found.remarks} The method is {found.method}, and the distance {type(found.distance).__name__}.")
    shown = [cluster for cluster in profiles.sizes if cluster < _SHOWN_CLUSTERS]
    shown.sort(key=lambda cluster: cluster < 0)
    _add_map(page, job, document, found, {cluster: _heading(profiles, cluster) for cluster in shown})
    if found.count:
        page.heading("The clusters")
        page.cards(_card(profiles, cluster, centres) for cluster in shown)
    if found.count > _SHOWN_CLUSTERS:
        page.text(f"These are the first {_SHOWN_CLUSTERS} of {found.count:,} clusters.")
    _add_columns(page, job, found)
    if (matrix := found.linkage_matrix) is not None and len(matrix):
        page.heading("The hierarchy")
        caption = "Branches join at the distance between them. Under each is its number of rows."
        page.plot(lambda ax: plot.dendrogram(matrix, found.labels, leaves=20, ax=ax), caption, _SIZE)
    if len(widths) and found.count <= _SHOWN_CLUSTERS:
        page.heading("How distinct the clusters are")
        caption = "A row's silhouette is near 1 deep inside its cluster, and near 0 between two."
        caption += f" These are {len(judged):,} rows, chosen at random." * bool(len(judged) < (found.labels >= 0).sum())
        page.plot(lambda ax: plot.silhouettes(widths, found.labels[judged], ax=ax), caption, _SIZE)
    if (choice := found.choice) is not None:
        page.heading("The number of clusters")
        caption = "Stability is how well the clusters of random halves of the rows agree with those of all rows."
        page.plot(lambda ax: plot.k_choice(choice, ax=ax), caption, _SIZE)
        page.table(
            {"k": choice.ks, **{name: getattr(choice, name) for name in ("silhouette", "shuffled", "stability")}}
        )
    return page


def _title(file: str) -> str:
    name = " ".join(Path(file.removesuffix(".gz")).stem.replace("_", " ").split())
    return "Clusters" if name in ("", "-") else f"Clusters in {name}"


def _silhouettes(job: Job, document: Source, found: Clustering) -> tuple[Floats, Ints]:
    """Return the silhouettes of some rows, and their positions. Those behind a verdict are not measured again."""
    if found.choice is not None and found.choice.found:
        return found.choice.best_silhouettes, found.choice.judged_rows
    rows = np.flatnonzero(found.labels >= 0)
    rows = rows[sampled(len(rows), _JUDGED_ROWS, np.random.default_rng(job.options.seed))]
    if not 1 < len(np.unique(found.labels[rows])) < len(rows):
        return np.empty(0), rows[:0]
    with working("Judging the clusters"):
        return silhouette_samples(document.values[rows], found.labels[rows], metric=found.distance), rows


def _verdict(found: Clustering, widths: Floats) -> str:
    rows, left_out = counted(len(found.labels), "row"), int((found.labels < 0).sum())
    if found.count < 2 and not found.was_asked_for:
        return f"No clusters were found among the {rows}."
    clusters = counted(found.count, "cluster")
    words = (
        f"The {rows} were split into {clusters}, as asked." if found.was_asked_for else f"The {rows} form {clusters}."
    )
    if len(widths):
        words += f" {separation_in_words(float(widths.mean()))}"
    return words + f" Not in any cluster: {counted(left_out, 'row')} ({percent(left_out / len(found.labels))})." * (
        left_out > 0
    )


def _heading(profiles: Profiles, cluster: int) -> str:
    return "In no cluster" if cluster < 0 else f"Cluster {cluster}: {profiles.names[cluster]}"


def _card(profiles: Profiles, cluster: int, centres: pl.DataFrame) -> Card:
    size = profiles.sizes[cluster]
    share = size / sum(profiles.sizes.values())
    centre = (
        {name: shown_value(value) for name, value in centres.row(cluster, named=True).items()} if cluster >= 0 else {}
    )
    traits = [str(trait) for trait in profiles.notable(cluster)[:4]]
    note = f"{counted(size, 'row')}, {percent(share)}"
    return Card(_heading(profiles, cluster), cluster_color(cluster), share, note, traits, "Its centre", centre)


def _add_map(page: Page, job: Job, document: Source, found: Clustering, headings: dict[int, str]) -> None:
    rows = sampled(len(document), _MAPPED_ROWS, np.random.default_rng(job.options.seed))
    embedding = Embedding(metric=FrozenEstimator(found.distance), n_landmarks=_LANDMARKS)
    weights = {name: weight for name, weight in found.distance.weights_.items() if str(name) in document.values}
    points = embedding.fit_transform(document.values[rows]).tolist()
    names = [str(name) for name in sorted(weights, key=lambda name: -weights[name])[:_HOVERED_COLUMNS] if weights[name]]
    cells = pl.DataFrame([document.own(name, typed=False) for name in names])[rows].iter_rows(named=True)
    dots = []
    for (x, y), label, cluster, own in zip(
        points, job.labels(document, typed=False)[rows], found.labels[rows].tolist(), cells, strict=True
    ):
        title = f"{job.options.id or 'Row'} {label}, in {'no cluster' if cluster < 0 else f'cluster {cluster}'}"
        dots.append(Dot(x, y, cluster_color(cluster), title, [f"{name}: {shown_value(own[name])}" for name in names]))
    caption = (
        "Rows that are alike lie close together. Point at one to see its values. A flat map can't show everything: "
        f"its distances have a correlation of {embedding.correlation_:.2f} with the true ones."
    )
    caption += f" These are {len(rows):,} rows, chosen at random." * (len(rows) < len(document))
    page.map(dots, [(text, cluster_color(cluster)) for cluster, text in headings.items()], caption)


def _add_columns(page: Page, job: Job, found: Clustering) -> None:
    page.heading("The columns that counted")
    weights, kinds = found.distance.weights_, found.distance.schema_.kind_by_column
    used = {field.name for field in found.distance.columns_}
    shares = {name: weight / sum(weights.values()) for name, weight in weights.items() if weight}
    page.text("Each column's share of the weight in the distance between two rows.")
    page.bars((str(name), shares[name], percent(shares[name])) for name in sorted(shares, key=lambda n: -shares[n]))
    if unused := [f"{name} ({job.role(str(name), kinds[name])})" for name in kinds if name not in used]:
        page.text(f"Not used: {', '.join(unused)}.")
