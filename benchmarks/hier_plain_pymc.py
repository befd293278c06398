"""Effective draws a second on the 24 fibroblast genes, beside plain PyMC: python benchmarks/hier_plain_pymc.py

The baseline is the non-centred model with a JAX tridiagonal solve, cut at 90 molecules, and cubic interpolation over
12 size nodes. Both sides have one core and are timed in CPU seconds, with warm-up but without compilation; hier's
time is that of the whole command. The full baseline is 4 chains of 1,000 after 1,000; --chains and --draws cut it.
hier's NUTS on JAX is run for as many chains and draws as the baseline, with its own target acceptance.
"""

import argparse
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import nutpie
import pandas as pd
import pymc as pm
import pytensor
from peers import BURSTFIT, DATA, timed

import burstfit
from burstfit.inference.diagnostics.convergence import ess
from burstfit.inference.hierarchy import nuts

TABLE = DATA / "larsson_fibroblasts.csv"
TOP, LEVELS = 90, 12
jax.config.update("jax_enable_x64", True)


def cubic_weights():
    """The size nodes, and each gene's weights on (level, count)."""
    rows = pd.read_csv(TABLE).query("phase == 'G1'")
    rows = rows.assign(size=np.log(rows["allelic_umis"] / rows["allelic_umis"].mean())).dropna(subset="c57")
    levels = np.linspace(rows["size"].min(), rows["size"].max(), LEVELS)
    place = (rows["size"].to_numpy() - levels[0]) / (levels[1] - levels[0])
    first = np.clip(place.astype(int) - 1, 0, LEVELS - 4)
    genes, counts = pd.factorize(rows["gene"])[0], rows["c57"].to_numpy(int)
    weights = np.zeros((genes.max() + 1, LEVELS, TOP + 1))
    for node in range(4):
        lagrange = np.prod([(place - first - other) / (node - other) for other in range(4) if other != node], axis=0)
        np.add.at(weights, (genes, first + node, counts), lagrange)
    return np.exp(levels), weights


def plain_model():
    sizes, weights = cubic_weights()

    @pytensor.wrap_jax
    def log_likelihood(log_kon, log_size, log_koff):
        kon, koff = jnp.exp(log_kon)[:, None, None], jnp.exp(log_koff)[:, None, None]
        ksyn, m = jnp.exp(log_size)[:, None, None] * koff * sizes[:, None], jnp.arange(1.0, TOP + 1)
        below, diagonal = ksyn * (m - 1 + kon), -m * (m - 1 + kon + koff + ksyn)
        above = jnp.broadcast_to((m * (m + 1)).at[-1].set(0), below.shape)
        right = jnp.zeros(below.shape).at[..., 0].set(-below[..., 0])
        solved = jax.lax.linalg.tridiagonal_solve(below.at[..., 0].set(0), diagonal, above, right[..., None])[..., 0]
        p = jnp.concatenate([jnp.ones((*solved.shape[:2], 1)), jnp.maximum(solved, 1e-300)], axis=2)
        return jnp.sum(weights * (jnp.log(p) - jnp.log(p.sum(axis=2, keepdims=True))))

    with pm.Model() as model:
        mu, sd = pm.Normal("mu", np.log([1, 4, 10]), [1, 1, 1.5]), pm.HalfNormal("sd", 1, shape=3)
        rho, z = 2 * pm.Beta("half_rho", 2, 2) - 1, pm.Normal("z", shape=(3, len(weights)))
        standard = z[0], rho * z[0] + pm.math.sqrt(1 - rho**2) * z[1], z[2]
        pm.Potential("counts", log_likelihood(*(mu[rate] + sd[rate] * standard[rate] for rate in range(3))))
    return model


def sample(model, hyperparameters, arguments, **options):
    """The smallest ESS of these variables, and the CPU seconds that NUTS took once it was compiled."""
    compiled = nutpie.compile_pymc_model(model, backend="jax")
    settings = {"cores": 1, "seed": 1, "progress_bar": False, **options}
    nutpie.sample(compiled, chains=1, tune=3, draws=3, maxdepth=2, **settings)
    began = time.process_time()
    trace = nutpie.sample(compiled, chains=arguments.chains, tune=arguments.draws, draws=arguments.draws, **settings)
    seconds = time.process_time() - began
    steps, divergences = (trace["sample_stats"][name].to_numpy() for name in ("n_steps", "diverging"))
    print(f"{steps.mean():.0f} gradients a draw, {divergences.sum()} divergences", flush=True)
    values = np.dstack([trace["posterior"][name].to_numpy() for name in hyperparameters])
    return ess(values.transpose(2, 0, 1)).min(), seconds


def hier_model():
    """The PyMC model that `hier --sampler nuts --backend jax` samples."""
    with mock.patch.object(nuts, "sample", side_effect=InterruptedError) as stopped, suppress(InterruptedError):
        burstfit.hier(TABLE, count="c57", where="phase=G1", plain=True, sampler="nuts", backend="jax", jobs=1)
    return nuts.pymc_model(stopped.call_args.args[0])


def hier(seed):
    command = [
        *BURSTFIT,
        "hier",
        TABLE,
        "--count",
        "c57",
        "--where",
        "phase=G1",
        "--plain",
        "--jobs",
        1,
        "--seed",
        seed,
    ]
    with tempfile.TemporaryDirectory() as scratch:
        before = sum(os.times()[2:4])
        timed([*command, "--out", "run"], scratch)
        seconds = sum(os.times()[2:4]) - before
        return pd.read_csv(Path(scratch, "run", "population.tsv"), sep="\t")["ess"].min(), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chains", type=int, default=4)
    parser.add_argument("--draws", type=int, default=1000)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    hier(0)  # compiles
    runs = {"hier, three seeds": np.sum([hier(seed) for seed in (1, 2, 3)], axis=0)}
    runs["hier's NUTS on JAX"] = sample(hier_model(), ["theta"], arguments, target_accept=0.9)
    runs["plain PyMC"] = sample(plain_model(), ["mu", "sd", "half_rho"], arguments)
    rates = {name: effective / seconds for name, (effective, seconds) in runs.items()}
    for name, (effective, seconds) in runs.items():
        ratio = rates[name] / rates["plain PyMC"]
        print(f"{name}: smallest ESS {effective:.0f} in {seconds:.1f} s, {rates[name]:.2f} a second, ratio {ratio:.1f}")


if __name__ == "__main__":
    main()
