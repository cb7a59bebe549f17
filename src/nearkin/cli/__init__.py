"""The `nearkin` command.

`interface` declares the commands and loads only Click, so that help appears at once. Each one's work is in `commands`.
"""

from nearkin.cli.app import main, run

__all__ = ["main", "run"]
