"""One self-contained HTML page of headings, text, tables and plots. Whatever is put on it stays text."""

from nearkin.report.cells import shown_columns
from nearkin.report.page import Page

__all__ = ["Page", "shown_columns"]
