"""The variables of `posterior.nc` that describe a block of genes."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from burstfit.counts import Block, Ints
from burstfit.runs.batch import Variable

MOST_SAVED_ENTRIES = 50_000_000
"""A run keeps its counts, and a single gene its pointwise log-likelihood, up to this many values."""
_FEW_GENES, _DRAWS_FOR_MANY = 100, 200


def saved_draws(draws: int, genes: int) -> int:
    """All the draws of a few genes. For a transcriptome, fewer: its table is computed from them all regardless."""
    return draws if genes <= _FEW_GENES else min(draws, _DRAWS_FOR_MANY)


def labels(block: Block) -> dict[str, list[str]]:
    return {"gene": block.genes, "group": block.groups}


def per_unit(block: Block, dims: tuple[str, ...], values: NDArray[Any]) -> Variable:
    """`values` has the dimensions `dims` and then the units, which become `gene` and, if there are any, `group`."""
    if block.groups == [""]:
        return Variable((*dims, "gene"), values)
    return Variable((*dims, "gene", "group"), values.reshape(*values.shape[:-1], len(block.genes), len(block.groups)))


def draw_variables(block: Block, names: Sequence[str], draws: NDArray[Any], chains: int) -> dict[str, Variable]:
    """The group `posterior`, from `draws` (units, names, chains × draws per chain)."""
    arranged = np.ascontiguousarray(draws.transpose(1, 2, 0), np.float32).reshape(len(names), chains, -1, len(block))
    return {
        f"posterior/{name}": per_unit(block, ("chain", "draw"), values)
        for name, values in zip(names, arranged, strict=True)
    }


def count_variables(block: Block) -> dict[str, Variable]:
    """The group `counts`: each unit's cells one after another along `entry`, and how many `cells` each unit has."""
    variables = {f"counts/{name}": Variable(("entry",), values) for name, values in _entries(block).items()}
    return variables | {"counts/cells": per_unit(block, (), np.diff(block.starts))}


def loo_variables(
    block: Block, entries: Ints, pointwise: Mapping[str, NDArray[Any]], chains: int
) -> dict[str, Variable]:
    """The groups that `arviz.loo` needs. `pointwise` holds log-likelihoods (entries, chains × draws), by name."""
    variables = {
        f"{'observed_data' if name in ('count', 'site') else 'constant_data'}/{name}": Variable(("cell",), v[entries])
        for name, v in _entries(block).items()
    }
    for name, values in pointwise.items():
        arranged = np.ascontiguousarray(values.T).reshape(chains, -1, len(entries))
        variables[f"log_likelihood/{name}"] = Variable(("chain", "draw", "cell"), arranged)
    return variables


def _entries(block: Block) -> dict[str, NDArray[Any]]:
    types = {"count": np.int32, "size_factor": np.float32, "site": np.int8, "time": np.float64}
    pairs = zip(types.items(), block.entries, strict=True)
    return {name: values.astype(dtype) for (name, dtype), values in pairs if values is not None}
