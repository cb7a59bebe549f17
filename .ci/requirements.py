"""Print what the tests require. With `lowest`, nearkin's dependencies and pandas are pinned to their lower bounds."""

import sys
import tomllib
from pathlib import Path

settings = tomllib.loads(Path("pyproject.toml").read_text("utf-8"))
project = settings["project"]
own = [*project["dependencies"], *(name for extra in project["optional-dependencies"].values() for name in extra)]
for_tests = [name for name in settings["dependency-groups"]["test"] if isinstance(name, str)]
for name in dict.fromkeys(own + for_tests):
    is_pinned = sys.argv[1] == "lowest" and (name in own or name.startswith("pandas"))
    print(name.replace(">=", "==") if is_pinned else name)
