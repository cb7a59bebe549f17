import csv
import io
import os
from pathlib import Path

import pytest

from nearkin.cli import run


@pytest.fixture(scope="session")
def shared_data():
    """The folder of outside test data, which is read in place. NEARKIN_DATA moves it."""
    folder = Path(os.environ.get("NEARKIN_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("the folder of outside test data is absent")
    return folder


@pytest.fixture
def shell(capsysbinary):
    """Run a command line, check its status, and return the lines of its CSV and what it said."""

    def call(line, status=0):
        code = run(line.split())
        out, said = (stream.decode() for stream in capsysbinary.readouterr())
        assert code == status, said
        return list(csv.DictReader(io.StringIO(out))), said

    return call
