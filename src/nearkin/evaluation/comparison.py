"""Show a comparison in a terminal, in a notebook, and as a page."""

import io
from collections.abc import Iterator
from functools import partial
from os import PathLike
from typing import Any

from rich.console import Console, RenderableType
from rich.text import Text

from nearkin.evaluation.results import Results
from nearkin.evaluation.trial import Trial
from nearkin.report import Page
from nearkin.report.terminal import terminal_table


class Comparison(Results):
    """What `compare` found. Print it, read its tables, or write a page with `to_html`.

    Examples:
        >>> penguins = nk.datasets.load_penguins()
        >>> X, y = penguins.drop("species"), penguins["species"]
        >>> result = nk.compare(X, y, metrics=["gower", "heom", "hvdm"], cv=3)
        >>> result.best
        'gower'
        >>> page = result.to_html("report.html")
    """

    @property
    def remarks(self) -> list[str]:
        """The skipped distances, with a line for each cause, and then the notes."""
        by_cause: dict[str, list[str]] = {}
        for name, reason in self.skipped.items():
            by_cause.setdefault(reason.partition(". ")[0], []).append(name)  # what follows the cause is advice
        return [f"Skipped {', '.join(names)}. {self.skipped[names[0]]}" for names in by_cause.values()] + self.notes

    def __rich_console__(self, *_: Any) -> Iterator[RenderableType]:
        yield Text(f"{self.verdict}\n")
        lines = self._summary_lines()  # headers with spaces can wrap
        yield terminal_table({name.replace("_", " "): [line[name] for line in lines] for name in lines[0]})
        if self.remarks:
            yield Text("".join(f"\n- {remark}" for remark in self.remarks))

    def __repr__(self) -> str:
        text = io.StringIO()
        Console(file=text, color_system=None, force_jupyter=False).print(self)
        return "\n".join(map(str.rstrip, text.getvalue().splitlines()))

    def _repr_html_(self) -> str:
        page = Page("")
        page.text(self.verdict, lead=True)
        page.table(self.summary)
        page.items(self.remarks)
        return page.fragment()

    def to_html(self, path: str | PathLike[str] | None = None, *, title: str = "Which distance suits the data?") -> str:
        """Return a self-contained page with the verdict, plots and tables, and write it to a file if one is given."""
        page = Page(title)
        page.text(self.verdict, lead=True)
        page.items(self.remarks)
        self._add_ranking(page)
        self._add_differences(page)
        self._add_curves(page)
        for trial in self._trials:
            self._add_table(page, trial)
        return page.html(path)

    def _add_ranking(self, page: Page) -> None:
        from nearkin.plot.comparison import ranking  # Matplotlib loads slowly, and only pages need it

        page.heading("Ranking")
        over = "tables" if len(self._trials) > 1 else "folds"
        caption = f"Mean {self.score_title} over the {over}, with {100 * (1 - self.alpha):g}% intervals."
        page.plot(partial(ranking, self), caption, (8, 1 + 0.28 * len(self._order)))
        page.table(self.summary)

    def _add_differences(self, page: Page) -> None:
        from nearkin.plot.comparison import critical_difference

        if len(self.ranking.distances) < 2:
            return
        page.heading("Which differences are real")
        caption = "A bar joins distances whose mean ranks are within Nemenyi's critical difference (CD)."
        if self.friedman is None:
            caption = (
                "A bar joins distances of which no two differ significantly by the corrected resampled t-test. "
                "Folds share rows, so Friedman's test and its critical difference need several tables."
            )
        page.plot(partial(critical_difference, self), caption, (8, 1.5 + 0.2 * len(self._order)))
        page.text(f"The best distance against each of the others, in {self.score_title}:")
        pairs = [pair for pair in self.ranking.pairs + self.ranking.against_blind if pair.first == self.best]
        page.table({name: [getattr(pair, name) for pair in pairs] for name in pairs[0]._fields})

    def _add_curves(self, page: Page) -> None:
        from nearkin.plot.comparison import score_by_k

        if len(self._ks) > 1:
            page.heading("Number of neighbours")
            page.plot(partial(score_by_k, self), f"Mean {self.score_title} against k.", (8, 4.4))

    def _add_table(self, page: Page, trial: Trial) -> None:
        from nearkin.plot.comparison import MOST_CLASSES_SHOWN, recall_by_class

        where = f": {trial.name}" if len(self._trials) > 1 else ""
        if where:
            page.heading(f"Scores{where}")
            means = {
                score: [each[score][:, self._at].mean() for each in trial.samples.values()] for score in self._signs
            }
            page.table({"metric": list(trial.samples)} | means)
        if trial.recalls:
            page.heading(f"Recall by class{where}")
            caption = "The share of each class's rows that was predicted rightly. The numbers of rows are in brackets."
            if len(trial.class_sizes) > MOST_CLASSES_SHOWN:
                caption += f" Only the {MOST_CLASSES_SHOWN} largest classes are shown."
            page.plot(partial(recall_by_class, self, table=trial.name), caption, (8, 1.6 + 0.27 * len(self._order)))
        page.heading(f"Columns{where}")
        page.text(
            "Missing values, under 'gaps', are a share of the rows. "
            "Cramér's V, from 0 to 1, shows how strongly categories go with the class. "
            "Weights are means over the folds, for the best distance and for any other whose weights are not all 1."
        )
        columns = {name: [column[name] for column in trial.columns] for name in trial.columns[0]}
        for name, weights in trial.weights.items():
            if name == self.best or set(weights.values()) - {1.0}:
                columns[f"weight in {name}"] = [weights.get(column) for column in columns["column"]]
        page.table(columns)
