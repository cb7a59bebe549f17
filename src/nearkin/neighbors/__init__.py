"""Estimators that search for the nearest rows, and predict from them.

The names in `__init__.pyi` are imported when they are first used, as the search beneath them needs no scikit-learn.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
