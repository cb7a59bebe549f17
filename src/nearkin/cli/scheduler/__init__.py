"""`neighbors` and `predict` with `--scheduler`: workers read the Parquet files, and results come a block at a time."""

from importlib.util import find_spec

from nearkin.messages import NearkinError

if not all(map(find_spec, ["dask", "distributed", "pandas", "pyarrow"])):
    raise NearkinError("--scheduler needs Dask. Install it with: pip install 'nearkin[dask]'")
