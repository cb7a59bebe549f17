"""One run of a command: reading its files as the options say, and writing its result."""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, TypeAlias

import polars as pl

from nearkin.cli.columns import declared_kinds, declared_levels, declared_weights
from nearkin.cli.notes import say
from nearkin.cli.options import OF_THE_DISTANCE, Shared
from nearkin.cli.parsing import mentioned, rows_by_file
from nearkin.cli.source import Source
from nearkin.files import (
    Document,
    Settings,
    check_output,
    check_places,
    holds_types,
    read_alike,
    whole_file,
    write_csv,
    write_table,
)
from nearkin.messages import NearkinError, Option, counted, listing, suggestion
from nearkin.table.building import free_name
from nearkin.table.compounds import named_like_locations
from nearkin.table.kinds import Group

Paths: TypeAlias = Sequence[Path | None]

_TABS = {"tab": "\t", "\\t": "\t"}


class Job:
    """The shared options, and once the files are read, the kinds and weights that they give the columns."""

    def __init__(self, options: Shared) -> None:
        self.options = options
        self.typed = holds_types(options.output)
        self.kinds: dict[str, Any] = {}
        self.weights: dict[str, float] | Literal["balanced"] | None = None
        self.model: Any = None  # of --model
        self._model_file: list[str] = []
        self._open_folder: Callable[[str, Settings], Any] | None = None

    def require_target(self) -> None:
        """Refuse to go on without a column to predict."""
        if self.options.target is None:
            raise NearkinError("Name the column to predict with --target.")

    def load(self, path: Path | None, kinds: tuple[type, ...], **unused: Any) -> Any:
        """Return the model of --model, if there is one. The `unused` options are those that it leaves no use for."""
        if path is None:
            return None
        from nearkin.storage import load

        given = {name: getattr(self.options, name) for name in OF_THE_DISTANCE} | unused
        if named := [name for name, value in given.items() if value not in (None, False, (), "auto")]:
            raise NearkinError(
                "With --model, FILE has the rows to ask about, and the model has its own settings. Leave out ",
                Option(named[0]),
                ".",
            )
        self.model, self._model_file = load(path), [str(path)]
        if not isinstance(self.model, kinds):
            wanted = " or ".join(kind.__name__ for kind in kinds)
            raise NearkinError(f"{path} holds a {type(self.model).__name__}, but this command takes a {wanted}.")
        if not hasattr(self.model, "feature_names_in_"):
            raise NearkinError(
                f"The model in {path} was fitted on columns without names, so no file can be matched to it."
            )
        return self.model

    def save(self, model: Any, path: Path | None) -> None:
        """Write the model for --save, if that is given."""
        if path is not None:
            from nearkin.storage import save

            save(model, path)
            say(f"Saved the model to {path}.")

    @contextmanager
    def on_cluster(self, scheduler: str | None) -> Iterator[None]:
        """If there is a scheduler, work on its cluster, where the Parquet files that are read meanwhile stay."""
        with ExitStack() as stack:
            if scheduler:
                from nearkin.cli.scheduler import connection, folder

                stack.enter_context(connection.connected(scheduler, self.options.jobs))
                self._open_folder = folder.open_folder
            yield

    def read(self, *given: str | None, alike: bool = True, tables: Paths = (), pages: Paths = ()) -> list[Source]:
        """Read the files that were given, having made sure that the result, further tables and pages can be written."""
        files = [file for file in given if file is not None]
        tables = [self.options.output, *tables]
        if files.count("-") > 1:
            raise NearkinError("Standard input can stand for only one of the files.")
        check_places([*files, *self._model_file], [*filter(None, [*tables, *pages])])
        for path in filter(None, tables):
            check_output(path)
        each = self._settings(len(files))
        together = [slice(None)] if alike else [slice(at, at + 1) for at in range(len(files))]
        documents = [source for some in together for source in self._read_alike(files[some], each[some])]
        names = dict.fromkeys(name for document in documents for name in document.values.columns)
        self.kinds = declared_kinds(self.options, names)
        self.weights = declared_weights(self.options, [*names, *self.kinds, *dict(named_like_locations(list(names)))])
        for document in documents:
            self.kinds = dict.fromkeys(document.index, "ignore") | self.kinds
            if not len(document):
                raise NearkinError(f"{document.name} has column names, but no rows.")
        return documents

    def _read_alike(self, files: list[str], each: list[Settings]) -> Iterator[Source]:
        folders = [self._open_folder and self._open_folder(*pair) for pair in zip(files, each, strict=True)]
        if self._open_folder and not folders[0]:
            raise NearkinError(f"With --scheduler, FILE must be a Parquet file or a folder of them, unlike {files[0]}.")
        documents = read_alike(
            [folder[0] if folder else file for file, folder in zip(files, folders, strict=True)], each
        )
        for document, folder in zip(documents, folders, strict=True):
            source = Source.of(document, each[0])
            yield folder[1](source) if folder else source

    def _settings(self, files: int) -> list[Settings]:
        options = self.options
        sheets: Sequence[str | None] = options.sheet or (None,)
        if len(sheets) not in (1, files):
            raise NearkinError(f"--sheet is given {len(sheets)} times, for {counted(files, 'file')}.")
        labels = [name for name in (options.id, options.group) if name is not None]
        nominal, levels = mentioned(options.nominal), declared_levels(options)
        fields = getattr(self.model, "metric_", self.model).schema_.fields if self.model else ()
        nominal += [str(field.name) for field in fields if any(isinstance(label, str) for label in field.labels[:1])]
        labels += [name for name in (getattr(self.model, role, None) for role in ("id", "group")) if name]
        settings = Settings(
            encoding=options.encoding,
            separator=_TABS.get(options.separator or "", options.separator),
            header=options.header,
            decimal=options.decimal,
            dates=options.dates,
            latest_year=options.latest_year,
            missing=options.missing,
            keep=options.keep,
            text=[*nominal, *levels, *labels, *mentioned([*options.set, *options.text])],
            codes=[
                name for name in [*nominal, *levels] if not any(each.endswith(".0") for each in levels.get(name, ()))
            ],
            unused=[*mentioned(options.ignore), *labels],
        )
        return [
            replace(settings, sheet=sheets[at % len(sheets)], skip_rows=rows, file=at)
            for at, rows in enumerate(rows_by_file(options.skip_row, files))
        ]

    def column(self, document: Document, name: str) -> pl.Series:
        """Return the values of a column that a file must have."""
        if name not in document.values:
            raise NearkinError(f"{document.name} has no column {name!r}. {suggestion(name, document.values.columns)}")
        return document.values[name]

    def labels(self, source: Source, typed: bool | None = None) -> pl.Series:
        """Return what the result calls each row: its own identifier, or else its position."""
        if self.options.id is not None:
            self.column(source, self.options.id)
        return source.labels(self.options.id, self.typed if typed is None else typed)

    def with_columns(self, document: Document, *added: pl.Series) -> pl.DataFrame:
        """Return the user's own cells, and new columns after them, under names that aren't taken."""
        table = pl.DataFrame([document.own(name, self.typed) for name in document.cells.columns])
        for column in added:
            table = table.with_columns(column.alias(free_name(column.name, table.columns)))
        return table

    def role(self, name: str, kind: str) -> str:
        """Return a column's kind, or why it is no part of the distance."""
        roles = {self.options.id: "identifier", self.options.group: "group", self.options.target: "target"}
        return roles.get(name, "group" if isinstance(kind, Group) else "left out") if kind == "ignore" else kind

    def tell_kinds(self, document: Document, kinds: Mapping[Any, str]) -> None:
        """Say how the columns were read."""
        by_kind: dict[str, list[str]] = {}
        for name, kind in sorted(kinds.items(), key=lambda item: item[1] == "ignore"):
            is_date = kind == "quantitative" and document.values[name].dtype.is_temporal()
            by_kind.setdefault("dates and times" if is_date else self.role(name, kind), []).append(name)
        say(f"{document.name}: {counted(len(document), 'row')}, {counted(document.values.width, 'column')}")
        for word in by_kind:
            say(f"  {word}: {listing(by_kind[word], str)}")

    def expect(self, rows: int, columns: int) -> None:
        """Refuse a result of this size now if the output can't hold it."""
        if self.options.output:
            check_output(self.options.output, rows, columns)

    @property
    def on_screen(self) -> bool:
        """Whether a person reads the result, not a program."""
        return self.options.output is None and sys.stdout.isatty()

    def write(self, result: pl.DataFrame | Iterable[pl.DataFrame], rows: int | None = None) -> None:
        """Write a table, or blocks of so many rows in all: to the output file, the terminal or a pipe."""
        blocks, rows = ([result], result.height) if isinstance(result, pl.DataFrame) else (result, rows or 0)
        if self.options.output:
            write_table(blocks, self.options.output)
            say(f"Wrote {counted(rows, 'row')} to {self.options.output}.")
        elif self.on_screen:
            from nearkin.cli.screen import show_table  # loads Rich

            show_table(next(iter(blocks)), rows)
        else:
            write_csv(blocks, sys.stdout.buffer)


def write_report(page: Callable[[], str], path: Path) -> None:
    """Write the page that a function makes, and say so."""
    with whole_file(path) as file:
        file.write(page().encode())
    say(f"Wrote the report to {path}.")
