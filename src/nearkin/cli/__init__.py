"""The `nearkin` command. Until a command runs, only Typer is loaded, so that help appears at once."""

from nearkin.cli.app import main, run

__all__ = ["main", "run"]
