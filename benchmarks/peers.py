"""What the benchmark scripts share: timing a whole command, and running txburst from a checkout of it."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
BURSTFIT = [sys.executable, "-m", "burstfit"]


class Timing(NamedTuple):
    seconds: float
    peak_mb: float
    """Of the largest single process."""
    out: bytes


def timed(command: list[object], folder: Path | str) -> Timing:
    """Run a command in `folder`, with bytecode caching on. It must succeed."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        began = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), cwd=folder, env=environment, stdout=out, stderr=err)
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, status
        out.seek(0)
        err.seek(0)
        if status:
            sys.exit(f"{command} failed:\n{err.read().decode()}")
        return Timing(seconds, usage.ru_maxrss / 1024, out.read())


def txburst_script(checkout: Path, name: str) -> list[object]:
    """The command for one of txburst's scripts, in the checkout's own environment `.venv` if it has one."""
    own_python = checkout.resolve() / ".venv" / "bin" / "python"
    return [own_python if own_python.exists() else sys.executable, checkout.resolve() / name]


def txburst_ml(checkout: Path, matrix: pd.DataFrame, folder: Path, jobs: int, name: str = "counts") -> Timing:
    """Write `NAME.csv`, genes in rows, and run txburstML.py on it. That leaves `NAME_ML.pkl`."""
    matrix.to_csv(folder / f"{name}.csv", float_format="%g")
    return timed([*txburst_script(checkout, "txburstML.py"), f"{name}.csv", "--njobs", jobs], folder)


def txburst_estimates(folder: Path, name: str = "counts") -> pd.DataFrame:
    """What `txburst_ml` found. `kept` is txburst's own filter."""
    saved = pd.read_pickle(folder / f"{name}_ML.pkl")
    kon, koff, ksyn = np.array(saved[0].tolist(), float).T
    columns = {"burst_frequency": kon, "burst_size": ksyn / koff, "koff": koff, "kept": saved[1].astype(bool)}
    return pd.DataFrame(columns, index=saved.index)


def txburst_ml_seconds(checkout: Path, matrix: pd.DataFrame, jobs: int, every: int = 1) -> float:
    """txburstML.py's time for the matrix. With `every` above 1, it runs on every so-many-th gene and is scaled up.

    Its start-up, timed on two genes, is not scaled.
    """
    with tempfile.TemporaryDirectory() as scratch:
        part = matrix.iloc[::every]
        seconds = txburst_ml(checkout, part, Path(scratch), jobs).seconds
        if every == 1:
            return seconds
        start = txburst_ml(checkout, part.iloc[:2], Path(scratch), jobs).seconds
        return start + (seconds - start) * len(matrix) / len(part)
