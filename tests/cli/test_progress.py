import sys

import pytest

from burstfit.cli import messages

FIT = ["fit", "counts.csv", "--model", "nb-mixture", "--draws", 200, "--no-save"]


@pytest.fixture
def terminal(cli, monkeypatch, tmp_path):
    (tmp_path / "counts.csv").write_text("count\n" + "0\n1\n2\n30\n41\n" * 10)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(type(sys.stderr), "isatty", lambda self: True, raising=False)
    return cli


def test_a_slow_gene_shows_the_progress_of_its_own_sampling(terminal, monkeypatch):
    monkeypatch.setattr(messages, "_SECONDS_BEFORE_INNER_BAR", 0)
    ran = terminal(*FIT)
    assert ran.status == 0
    assert "sampling, attempt 1" in ran.err


def test_a_quick_gene_shows_only_the_bar_over_genes(terminal, monkeypatch):
    monkeypatch.setattr(messages, "_SECONDS_BEFORE_INNER_BAR", 1e6)
    ran = terminal(*FIT)
    assert "1/1" in ran.err
    assert "sampling, attempt" not in ran.err
