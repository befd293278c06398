from pathlib import Path

import pytest
from hypothesis import settings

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
