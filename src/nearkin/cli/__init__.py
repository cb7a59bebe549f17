"""The `nearkin` command."""

import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.callback()
def nearkin() -> None:
    """Find the nearest rows of tables that mix numbers, categories, dates and gaps."""


@app.command()
def neighbors(
    file: Annotated[Path, typer.Argument(help="A CSV or Parquet table.")],
    query: Annotated[Path | None, typer.Option(help="Rows to look up. By default, each row of FILE.")] = None,
    k: Annotated[int, typer.Option("-k", help="How many neighbours.")] = 5,
    metric: Annotated[str, typer.Option(help="The distance.")] = "gower",
    id_column: Annotated[str | None, typer.Option("--id", help="The column that names the rows.")] = None,
    output: Annotated[Path | None, typer.Option("-o", help="A CSV or Parquet file to write.")] = None,
) -> None:
    """List each row's nearest rows."""
    import numpy as np
    import polars as pl

    from nearkin.distances import make_metric
    from nearkin.neighbors import NearestNeighbors

    def read(path: Path) -> pl.DataFrame:
        if path.suffix == ".parquet":
            return pl.read_parquet(path)
        text_id = {id_column: pl.String} if id_column else None
        return pl.read_csv(path, infer_schema_length=None, null_values="NA", schema_overrides=text_id)

    table, queries = read(file), read(query) if query else None
    distance = make_metric(metric).set_params(kinds={id_column: "ignore"} if id_column else None)
    distances, positions = NearestNeighbors(k, metric=distance).fit(table).kneighbors(queries)
    asked, ranks = np.nonzero(~np.isnan(distances))
    found = positions[asked, ranks]
    result = pl.DataFrame(
        {
            "query": (table if queries is None else queries)[id_column][asked] if id_column else asked,
            "rank": ranks + 1,
            "neighbor": table[id_column][found] if id_column else found,
            "distance": distances[asked, ranks],
        }
    )
    if output:
        (result.write_parquet if output.suffix == ".parquet" else result.write_csv)(output)
    elif sys.stdout.isatty():
        with pl.Config(tbl_rows=40, tbl_hide_column_data_types=True, tbl_hide_dataframe_shape=True):
            print(result)
    else:
        result.write_csv(sys.stdout)


def main() -> None:
    """Run the command, and report a user's mistake in one line."""
    warnings.showwarning = lambda message, *_, **__: print(message, file=sys.stderr)
    try:
        app()
    except (ValueError, OSError, MemoryError) as error:
        sys.exit(f"nearkin: {error}")
