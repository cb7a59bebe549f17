"""Record linkage: find the rows of a table that are the same record, despite typos."""

from nearkin.linkage.records import Duplicates, duplicates

__all__ = ["Duplicates", "duplicates"]
