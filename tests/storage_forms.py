"""One small table with every sort of column, in every form of storage."""

import copy
import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

COLUMNS = {
    "age": [31, None, 58, 44, 31],
    "dose": [0.5, 1.25, None, 2.0, 0.5],
    "city": ["Oulu", "Turku", None, "Oulu", "Pori"],
    "smokes": [True, False, None, False, True],
    "seen": [dt.datetime(2024, 1, day, 8, 30, 0, 250_000) for day in (1, 9, 4, 30)] + [None],
    "stay": [dt.timedelta(hours=hours) for hours in (1, 5, 70, 2)] + [None],
    "woke": [None] + [dt.time(hour, 15) for hour in (6, 7, 9, 5)],
    "blank": [None] * 5,
}
ROWS = [list(row) for row in zip(*COLUMNS.values(), strict=True)]
FORMS = {
    "pandas": lambda: pd.DataFrame(COLUMNS),
    "pandas-object": lambda: pd.DataFrame(COLUMNS, dtype=object),
    "pandas-nullable": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "pandas-arrow": lambda: pa.table(COLUMNS).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas-categorical": lambda: pd.DataFrame(COLUMNS, index=[9, 9, 3, 2, 1]).astype(
        {"city": "category", "smokes": "category"}
    ),
    "polars": lambda: pl.DataFrame(COLUMNS),
    "polars-categorical": lambda: pl.DataFrame(COLUMNS).cast(
        {"city": pl.Categorical, "dose": pl.Decimal(9, 2), "age": pl.UInt8}
    ),
    "pyarrow": lambda: pa.table(COLUMNS),
    "pyarrow-chunks": lambda: pa.concat_tables([pa.table(COLUMNS)[:2], pa.table(COLUMNS)[2:]]),
    "pyarrow-dictionary": lambda: pa.table({**COLUMNS, "city": pa.array(COLUMNS["city"]).dictionary_encode()}),
    "object-array": lambda: np.array(ROWS, object),
    "rows": lambda: copy.deepcopy(ROWS),
    "records": lambda: [dict(zip(COLUMNS, row, strict=True)) for row in ROWS],
}
