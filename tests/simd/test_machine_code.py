"""The cache gives a kernel its own machine code, or none."""

import errno
import importlib
import logging
import sys
from pathlib import Path

import pytest

from burstfit.simd import compiler, machine_code

KERNEL = """
from burstfit.simd.compiler import kernel
from own_constants import OFFSET, Pair

@kernel
def shifted(x):
    return Pair(x, 100).first + OFFSET
"""
CONSTANTS = "from collections import namedtuple\nOFFSET = {}\nPair = namedtuple('Pair', '{}')"


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Gives the kernel as a new process would import it, beside these constants."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(machine_code, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setattr(compiler, "_compiled_modules", set(compiler._compiled_modules))
    Path("own_kernel.py").write_text(KERNEL)

    def imported(offset=1, fields="first second"):
        Path("own_constants.py").write_text(CONSTANTS.format(offset, fields))
        for name in ("own_kernel", "own_constants"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()
        compiler.source_stamp.cache_clear()
        return importlib.import_module("own_kernel").shifted

    return imported


def run(kernel):
    """Its value at 1, and whether its code came from the disk."""
    return kernel(1), bool(kernel._cache_hits)


def test_code_follows_constants_and_records_from_other_files(start):
    assert [run(start()), run(start())] == [(2, False), (2, True)]
    assert run(start(offset=5)) == (6, False)
    assert run(start(fields="second first")) == (101, False)


def test_two_kinds_of_processor_share_no_file(start, monkeypatch):
    run(start())
    (first,) = Path("cache").rglob("*.*")
    kept = first.read_bytes()
    codegen = machine_code.cpu_target.target_context.codegen()
    system, name, instructions = codegen.magic_tuple()
    monkeypatch.setattr(codegen, "magic_tuple", lambda: (system, name, instructions + ",+another"))
    monkeypatch.setattr(machine_code, "machine_stamp", machine_code.machine_stamp.__wrapped__)
    assert run(start()) == (2, False)
    assert first.read_bytes() == kept and len(list(Path("cache").rglob("*.*"))) == 2


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-900] + bytes(900)], ids=["empty", "zeroed"])
def test_a_damaged_file_is_replaced(start, damage):
    run(start())
    for path in Path("cache").rglob("*.*"):
        path.write_bytes(damage(path.read_bytes()))
    assert [run(start()), run(start())] == [(2, False), (2, True)]


def test_a_full_cache_is_named_and_stops_nothing(start, monkeypatch, caplog):
    def full(path, data):
        path.touch()
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    monkeypatch.setattr(Path, "write_bytes", full)
    with caplog.at_level(logging.INFO, "burstfit"):
        assert run(start()) == (2, False)
    assert "cache: Disk quota exceeded" in caplog.text and "BURSTFIT_CACHE_DIR" in caplog.text
    assert not list(Path("cache").rglob("*.*"))


METHOD = """
from typing import NamedTuple
from burstfit.simd.shared import shared_class

@shared_class
class Scale(NamedTuple):
    factor: int

    def applied(self, x):
        return x * self.factor + {}
"""
CALLER = """
from burstfit.simd.compiler import kernel
from own_kernel import shifted

@kernel
def scaled(scale, x):
    return scale.applied(shifted(x))
"""


def test_code_follows_the_methods_of_its_arguments_and_can_call_code_from_the_disk(start):
    def value_with(addend):
        Path("own_record.py").write_text(METHOD.format(addend))
        Path("own_caller.py").write_text(CALLER)
        for name in ("own_record", "own_caller"):
            sys.modules.pop(name, None)
        compiler._source_digest.cache_clear()
        start()
        caller = importlib.import_module("own_caller").scaled
        return caller(importlib.import_module("own_record").Scale(10), 1)

    run(start())
    assert [value_with(3), value_with(4)] == [23, 24]
