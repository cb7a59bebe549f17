"""Save a fitted distance or estimator in a file that holds no code, and load it again."""

from nearkin.storage.archive import load, save

__all__ = ["load", "save"]
