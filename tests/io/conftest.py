import logging

import pytest


@pytest.fixture
def notes(caplog, monkeypatch):
    """A function that gives all that the library has said so far."""
    monkeypatch.setattr(logging.getLogger("burstfit"), "propagate", True)
    caplog.set_level(logging.INFO, logger="burstfit")
    return lambda: "\n".join(caplog.messages)
