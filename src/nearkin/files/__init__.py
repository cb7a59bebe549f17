"""Read tables from files as people save them, and write results whole."""

from nearkin.files.content import PARQUET_ENDINGS, parquet_files
from nearkin.files.document import Document
from nearkin.files.places import check_places, whole_file
from nearkin.files.read import read_alike, read_table
from nearkin.files.settings import Settings
from nearkin.files.write import check_output, holds_types, write_csv, write_table

__all__ = [
    "PARQUET_ENDINGS",
    "Document",
    "Settings",
    "check_output",
    "check_places",
    "holds_types",
    "parquet_files",
    "read_alike",
    "read_table",
    "whole_file",
    "write_csv",
    "write_table",
]
