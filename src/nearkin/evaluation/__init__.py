"""Experiments that tell which distance suits a table.

The names in `__init__.pyi` are imported when they are first used, as `cramers_v` needs none of what `compare` loads.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
