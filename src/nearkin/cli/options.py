"""The options that all commands share, declared once."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import click

Texts: TypeAlias = tuple[str, ...]

COUNT = click.IntRange(min=1)


def option(names: str, value: str | None, text: str, kind: Any = None, **settings: Any) -> Any:
    """Declare an option by its names, the word for its value (None for a flag), its help and its type."""
    if value is None:
        return click.option(names, is_flag=True, help=text)
    return click.option(*names.split(), metavar=value, help=text, type=kind, **settings)


def repeated(name: str, value: str, text: str) -> Any:
    """Declare an option that can be given several times."""
    return option(name, value, text, multiple=True)


@dataclass(frozen=True)
class Shared:
    """What the user says about the columns, the distance, the files and the result."""

    output: Annotated[
        Path | None,
        option("-o --output", "FILE", "A .csv, .tsv, .parquet or .xlsx file. By default, standard output.", Path),
    ]
    id: Annotated[str | None, option("--id", "COLUMN", "Names the rows, which are otherwise numbered from 0.")]
    target: Annotated[str | None, option("--target", "COLUMN", "What is to be predicted, or a distance learns from.")]
    group: Annotated[
        str | None, option("--group", "COLUMN", "Rows that belong together, and don't teach or test each other.")
    ]
    ignore: Annotated[Texts, repeated("--ignore", "COLUMNS", "Leave these out of the distance, as in a,b.")]
    nominal: Annotated[Texts, repeated("--nominal", "COLUMNS", "Read these as categories.")]
    quantitative: Annotated[Texts, repeated("--quantitative", "COLUMNS", "Read these as numbers or dates.")]
    ordinal: Annotated[Texts, repeated("--ordinal", "COLUMN=LEVELS", "Ordered levels, as in size=S,M,L.")]
    asymmetric: Annotated[
        Texts, repeated("--asymmetric", "COLUMNS", "Yes-or-no columns in which two noes are no likeness.")
    ]
    cyclic: Annotated[Texts, repeated("--cyclic", "COLUMN=PERIOD", "Values that go round, as in month=12.")]
    location: Annotated[Texts, repeated("--location", "[NAME=]LAT,LON", "Two columns that give a place.")]
    interval: Annotated[Texts, repeated("--interval", "[NAME=]LOW,HIGH", "Two columns that give a range.")]
    set: Annotated[Texts, repeated("--set", "COLUMNS", "Cells with several labels, as in a;b;c.")]
    text: Annotated[Texts, repeated("--text", "COLUMNS", "Names and the like, in which a typo is near.")]
    metric: Annotated[
        Texts, repeated("--metric", "NAME", "The distance: gower, heom, hvdm, learned, euclidean and others.")
    ]
    p: Annotated[float | None, option("--p", "NUMBER", "The power of heom, ichino-yaguchi or minkowski.", float)]
    gamma: Annotated[float | None, option("--gamma", "NUMBER", "The gamma of ichino-yaguchi, from 0 to 0.5.", float)]
    scale: Annotated[
        str | None, option("--scale", "NAME", "What divides a difference: range, std, iqr, rank, none and others.")
    ]
    weight: Annotated[Texts, repeated("--weight", "COLUMN=NUMBER", "A weight, as in age=2, or balanced.")]
    jobs: Annotated[int | None, option("--jobs", "N", "The number of threads. By default, one for each core.", COUNT)]
    seed: Annotated[
        int, option("--seed", "N", "The seed of random choices. By default, 0.", click.IntRange(min=0), default=0)
    ]
    sheet: Annotated[Texts, repeated("--sheet", "NAME", "A workbook's sheet: one for all files, or one each.")]
    header: Annotated[int | None, option("--header", "ROW", "The row of column names, from 1; 0 for none.", int)]
    skip_row: Annotated[Texts, repeated("--skip-row", "ROW", "A row to leave out. 2:ROW is one of the second file.")]
    separator: Annotated[str | None, option("--separator", "CHARACTER", "What stands between cells, or tab.")]
    encoding: Annotated[str | None, option("--encoding", "NAME", "The encoding of text, such as cp1251.")]
    decimal: Annotated[str | None, option("--decimal", ".|,", "The decimal mark in numbers such as 1,234.")]
    dates: Annotated[str | None, option("--dates", "dmy|mdy|ymd", "The order in dates such as 01/02/24.")]
    latest_year: Annotated[int | None, option("--latest-year", "YEAR", "The last year that two digits stand for.", int)]
    missing: Annotated[Texts, repeated("--missing", "CODE", "A further missing value: -999, or glucose=0.")]
    keep: Annotated[Texts, repeated("--keep", "TEXT", "A text, such as NA, that stays as it is.")]


# The options that describe a distance, which a saved model brings with it.
OF_THE_DISTANCE = (
    *("ignore", "nominal", "quantitative", "ordinal", "asymmetric", "cyclic", "location", "interval", "set", "text"),
    *("metric", "p", "gamma", "scale", "weight"),
)
