"""Results for people to read: an HTML page, or a table in a terminal. Users' text stays text in both.

`terminal` is imported by name, as it loads Rich.
"""

from nearkin.report.blocks import Card, Dot
from nearkin.report.page import Page

__all__ = ["Card", "Dot", "Page"]
