"""Results for people to read: an HTML page, or a table in a terminal. Users' text stays text in both."""

from nearkin.report.blocks import Card, Dot
from nearkin.report.page import Page
from nearkin.report.terminal import terminal_table

__all__ = ["Card", "Dot", "Page", "terminal_table"]
