"""Build a page from top to bottom. Matplotlib and Jinja are loaded only when a page needs them."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nearkin.report.blocks import Card, Dot, laid_out
from nearkin.report.cells import shown_columns
from nearkin.table import TableLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Text is left to the browser, whose fonts cover more scripts than Matplotlib's.
_SVG: Any = {"svg.fonttype": "none", "svg.hashsalt": "nearkin", "text.usetex": False, "text.parse_math": True}


class Page:
    """A page that needs no other file, runs no script and fetches nothing."""

    def __init__(self, title: str) -> None:
        self.title = title
        self._blocks: list[tuple[str, Any]] = []

    def heading(self, text: str) -> None:
        """Start a section."""
        self._blocks.append(("heading", text))

    def text(self, text: str, *, lead: bool = False) -> None:
        """Add a paragraph. One that leads stands out."""
        self._blocks.append(("lead" if lead else "text", text))

    def items(self, texts: Iterable[str]) -> None:
        """Add a list."""
        self._blocks.append(("items", list(texts)))

    def table(self, table: TableLike) -> None:
        """Add a frame, or a mapping of names to columns."""
        self._blocks.append(("table", shown_columns(table)))

    def cards(self, cards: Iterable[Card]) -> None:
        """Add boxes, as many side by side as there is room for."""
        self._blocks.append(("cards", list(cards)))

    def bars(self, bars: Iterable[tuple[str, float, str]]) -> None:
        """Add a bar for each name, with its length and that in words."""
        self._blocks.append(("bars", list(bars)))

    def map(self, dots: Sequence[Dot], legend: Iterable[tuple[str, str]], caption: str) -> None:
        """Add points that each show their text when pointed at, and a legend of texts and their colours."""
        placed, ratio = laid_out(dots)
        self._blocks.append(("map", {"dots": placed, "ratio": ratio, "legend": list(legend), "caption": caption}))

    def plot(self, draw: Callable[["Axes"], object], caption: str, size: tuple[float, float] = (8, 4)) -> None:
        """Add what `draw` puts on new axes of a size in inches. Its labels should go through `plot.axes.as_text`."""
        import matplotlib.figure

        image = io.BytesIO()
        with matplotlib.rc_context(_SVG), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
            figure = matplotlib.figure.Figure(size, layout="constrained")
            draw(figure.add_subplot())
            figure.savefig(image, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"]))
        self._blocks.append(
            ("plot", {"svg": base64.b64encode(image.getvalue()).decode(), "caption": caption, "inches": size[0]})
        )

    def fragment(self) -> str:
        """Return the content without the page around it, for a notebook."""
        return _render("content.html", blocks=self._blocks)

    def html(self, path: str | PathLike[str] | None = None) -> str:
        """Return the page, and write it to a file if one is given."""
        page = _render("page.html", title=self.title, blocks=self._blocks)
        if path is not None:
            Path(path).write_text(page, encoding="utf-8")
        return page


def notebook_view(lead: str, table: TableLike = None) -> str:
    """Return the view of a result that is a statement, and perhaps a table."""
    page = Page("")
    page.text(lead, lead=True)
    if table is not None:
        page.table(table)
    return page.fragment()


def _render(template: str, **values: Any) -> str:
    import jinja2

    loader = jinja2.PackageLoader("nearkin.report", ".")
    templates = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return templates.get_template(template).render(values)
