"""Print what the tests require. With `lowest`, nearkin's own dependencies are pinned to their lower bounds."""

import sys
import tomllib
from pathlib import Path

settings = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))
project = settings["project"]
own = [*project["dependencies"], *(name for extra in project["optional-dependencies"].values() for name in extra)]
print(*(name.replace(">=", "==") if sys.argv[1] == "lowest" else name for name in own), sep="\n")
print(*(name for name in settings["dependency-groups"]["test"] if isinstance(name, str)), sep="\n")
