import io
import os
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest
from hypothesis import settings

from burstfit.cli import main

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the program does; the processes that run the tests inherit it
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and reference answers that stands beside the checkout."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the public data are not in ../shared")
    return SHARED


@pytest.fixture(autouse=True)
def scratch_directory(tmp_path, monkeypatch):
    """Every test runs in an empty folder, so that saved runs stay out of the checkout."""
    monkeypatch.chdir(tmp_path)


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def table(self):
        assert self.status == 0, self.err
        return pd.read_csv(io.StringIO(self.out), sep="\t", keep_default_na=False, na_values=[""], quoting=3)


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the program in this process."""

    def run(*arguments, stdin=None):
        if stdin is not None:
            monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Ran(status, *capsys.readouterr())

    return run
