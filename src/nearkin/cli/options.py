"""The options that all commands share, declared once."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

Texts: TypeAlias = list[str] | None

File: TypeAlias = Annotated[str, typer.Argument(metavar="FILE", help="A CSV, TSV, Parquet or Excel file, or -.")]
Task: TypeAlias = Annotated[
    str,
    typer.Option("--task", metavar="NAME", help="classification or regression. With auto, the target's values decide."),
]


def option(names: str, value: str | None, text: str, **checks: Any) -> Any:
    """Declare an option by its names, the word for its value, and its help."""
    return typer.Option(*names.split(), metavar=value, help=text, show_default=False, **checks)


Scheduler: TypeAlias = Annotated[
    str | None, option("--scheduler", "ADDRESS", "Run on this Dask cluster, or on a local one. FILE is then Parquet.")
]


@dataclass(frozen=True)
class Shared:
    """What the user says about the columns, the distance, the files and the result."""

    output: Annotated[
        Path | None, option("-o --output", "FILE", "A .csv, .tsv, .parquet or .xlsx file. By default, standard output.")
    ] = None
    id: Annotated[str | None, option("--id", "COLUMN", "Names the rows, which are otherwise numbered from 0.")] = None
    target: Annotated[
        str | None, option("--target", "COLUMN", "What is to be predicted, or what a distance learns from.")
    ] = None
    group: Annotated[
        str | None, option("--group", "COLUMN", "Rows that belong together, and don't teach or test each other.")
    ] = None
    ignore: Annotated[Texts, option("--ignore", "COLUMNS", "Leave these out of the distance, as in a,b.")] = None
    nominal: Annotated[Texts, option("--nominal", "COLUMNS", "Read these as categories.")] = None
    quantitative: Annotated[Texts, option("--quantitative", "COLUMNS", "Read these as numbers or dates.")] = None
    ordinal: Annotated[Texts, option("--ordinal", "COLUMN=LEVELS", "Ordered levels, as in size=S,M,L.")] = None
    asymmetric: Annotated[
        Texts, option("--asymmetric", "COLUMNS", "Yes-or-no columns in which two noes are no likeness.")
    ] = None
    metric: Annotated[
        Texts,
        option("--metric", "NAME", "The distance: gower, heom, hvdm, learned, euclidean, manhattan and others."),
    ] = None
    p: Annotated[float | None, option("--p", "NUMBER", "The power of heom, ichino-yaguchi or minkowski.")] = None
    scale: Annotated[
        str | None, option("--scale", "NAME", "What divides a difference: range, std, iqr, rank, none and others.")
    ] = None
    weight: Annotated[Texts, option("--weight", "COLUMN=NUMBER", "A weight, as in age=2, or balanced.")] = None
    jobs: Annotated[
        int | None, option("--jobs", "N", "The number of threads. By default, one for each core.", min=1)
    ] = None
    seed: Annotated[int, option("--seed", "N", "The seed of random choices. By default, 0.", min=0)] = 0
    sheet: Annotated[Texts, option("--sheet", "NAME", "A workbook's sheet: one for all files, or one each.")] = None
    header: Annotated[int | None, option("--header", "ROW", "The row of column names, from 1; 0 for none.")] = None
    skip_row: Annotated[list[int] | None, option("--skip-row", "ROW", "A row to leave out of the first file.")] = None
    separator: Annotated[str | None, option("--separator", "CHARACTER", "What stands between cells, or tab.")] = None
    encoding: Annotated[str | None, option("--encoding", "NAME", "The encoding of text, such as cp1251.")] = None
    decimal: Annotated[str | None, option("--decimal", ".|,", "The decimal mark in numbers such as 1,234.")] = None
    dates: Annotated[str | None, option("--dates", "dmy|mdy", "The order in dates such as 01/02/2024.")] = None
    missing: Annotated[Texts, option("--missing", "TEXT", "A further text that stands for a gap.")] = None
    keep: Annotated[Texts, option("--keep", "TEXT", "A text, such as NA, that is no gap here.")] = None
