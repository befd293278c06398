"""A file that is intact is never called damaged."""

import errno
import subprocess
import sys
from pathlib import Path

import anndata
import h5py
import numpy as np
import pytest

import burstfit


@pytest.fixture
def h5ad(tmp_path):
    anndata.AnnData(np.random.default_rng(0).poisson(3, (30, 2))).write_h5ad("cells.h5ad")
    return tmp_path / "cells.h5ad"


def test_a_writer_in_another_process_is_named(h5ad):
    code = "import h5py; file = h5py.File('cells.h5ad', 'r+'); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with pytest.raises(burstfit.InputError, match="open for writing in another program"):
            burstfit.read_counts(h5ad)
        writer.communicate(b"\n")
    with h5py.File(h5ad, "r+"):
        assert len(burstfit.read_counts(h5ad).genes) == 2


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_is_read(h5ad, monkeypatch, code):
    usual = h5py.File.__init__

    def without_locks(self, name, *arguments, locking=None, **keywords):
        if name == h5ad and locking is None:
            raise OSError(code, f"Unable to synchronously open file (unable to lock file, errno = {code})")
        usual(self, name, *arguments, locking=locking, **keywords)

    expected = burstfit.read_counts(h5ad).checksum
    monkeypatch.setattr(h5py.File, "__init__", without_locks)
    assert burstfit.read_counts(h5ad).checksum == expected


@pytest.mark.parametrize(
    ("error", "spare_bytes", "said"),
    [
        (OSError("Can't synchronously read data (memory allocation failed for chunk)"), 1, "out of memory"),
        (OSError("Can't synchronously read data (image null after H5MM_realloc())"), 1, "out of memory"),
        (OSError("Can't synchronously read data (filter returned failure during read)"), 1 << 60, "out of memory"),
        (OSError("Can't synchronously read data (filter returned failure during read)"), 1, "damaged"),
        (OSError(errno.ESTALE, "file read failed"), 1, "cannot be read: Stale"),
    ],
)
def test_a_failure_of_the_machine_is_told_from_damage(h5ad, cli, monkeypatch, error, spare_bytes, said):
    def failing(*arguments):
        raise error

    monkeypatch.setattr("burstfit.io.h5ad.read_h5ad_file", failing)
    monkeypatch.setattr("burstfit.hdf5._SPARE_BYTES", spare_bytes)
    assert said in cli("fit", h5ad).err


def test_reading_reserves_little_address_space(h5ad, monkeypatch):
    monkeypatch.delenv("ARROW_DEFAULT_MEMORY_POOL")
    monkeypatch.setenv("PYTHONPATH", str(Path(burstfit.__file__).parents[1]))
    code = """import burstfit, anndata, psutil
before = psutil.Process().memory_info().vms
burstfit.read_counts("cells.h5ad")
burstfit.read_counts("cells.csv")
print(psutil.Process().memory_info().vms - before)"""
    h5ad.with_suffix(".csv").write_text("gene,count\n" + "a,1\na,2\n" * 10)
    assert int(subprocess.check_output([sys.executable, "-c", code])) < 600e6


@pytest.mark.parametrize("keyword", ["gene", "genes_file"])
def test_an_empty_list_of_genes_is_not_all_genes(h5ad, keyword):
    with pytest.raises(burstfit.UsageError, match="empty list"):
        burstfit.fit(h5ad, **{keyword: []})
