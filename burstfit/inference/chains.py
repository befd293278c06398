"""Running NUTS on any PyMC model through nutpie: silently, reproducibly, and with convergence diagnostics."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from burstfit.arrays import Floats
from burstfit.inference.diagnostics import convergence
from burstfit.messages import Advance

CHAINS = 4


@dataclass(frozen=True)
class NutsTrace:
    """What one run of NUTS drew after tuning."""

    draws: dict[str, Floats]
    """By the name of the variable: (chains, draws, the variable's own shape)."""
    divergences: int
    """How many trajectories of all the chains broke down, a sign of a region that the steps were too long to enter."""

    @cached_property
    def r_hat(self) -> dict[str, Floats]:
        """Rank-normalised split R-hat by variable, in the variable's own shape."""
        return {name: convergence.r_hat(_chains_last(values)) for name, values in self.draws.items()}

    @cached_property
    def ess(self) -> dict[str, Floats]:
        """The bulk effective sample size by variable, in the variable's own shape."""
        return {name: convergence.ess(_chains_last(values)) for name, values in self.draws.items()}

    @property
    def diagnostics(self) -> dict[str, float]:
        """The least `ess` and the greatest `r_hat` of all the variables, and the number of `divergences`."""
        return {
            "ess": float(np.min([values.min() for values in self.ess.values()])),
            "r_hat": float(np.max([values.max() for values in self.r_hat.values()])),
            "divergences": self.divergences,
        }


def _chains_last(values: Floats) -> Floats:
    """From (chains, draws, ...) to (..., chains, draws)."""
    return np.moveaxis(values, (0, 1), (-2, -1))


@dataclass(frozen=True)
class Nuts:
    """A PyMC model compiled for NUTS. It can be run many times, and on other data.

    For a model with the variable `theta`:

        trace = Nuts.compile(model, "numba", ["theta"]).run(1000, rng)
        trace.draws["theta"]  # (4, 1000, ...)
    """

    compiled: Any
    """nutpie's compiled model."""
    backend: str
    """`numba` or `jax`."""
    names: tuple[str, ...]
    """The variables whose draws are kept."""

    @classmethod
    def compile(cls, model: Any, backend: str, names: Sequence[str]) -> Self:
        """Compile any model. Its chains start within 1 of its initial values, in the unbounded coordinates.

        Args:
            model: A `pymc.Model`.
            backend: `numba` or `jax`.
            names: The variables to keep, which may be deterministic ones.
        """
        with _nutpie() as nutpie:
            compiled = nutpie.compile_pymc_model(model, backend=backend, var_names=names, freeze_model=False)
        return cls(compiled, backend, tuple(names))

    @classmethod
    def compile_quickly(cls, model: Any, backend: str) -> Self:
        """Compile a model whose one variable is an unbounded vector. Its chains start within 1 of zero.

        `compile` takes ten seconds in every process, for nutpie's own wrapper. This calls PyTensor's cached code from
        Python instead, which suits short runs on one core.

        Args:
            model: A `pymc.Model`.
            backend: `numba` or `jax`.
        """
        (variable,) = model.value_vars
        shape = variable.type.shape
        data = {shared.name: shared.get_value() for shared in model.data_vars}
        with _nutpie() as nutpie:
            outputs = [model.logp(), model.dlogp()]
            function = model.compile_fn(outputs, inputs=[variable], mode=backend.upper(), point_fn=False)
        # The bare compiled code takes the point, and then each `pm.Data` in this order.
        compiled_code = function.vm.jit_fn
        data_order = [shared.name for shared in function.get_shared()]

        def log_density_and_gradient(point: Floats, **arrays: Any) -> tuple[float, Floats]:
            """At one point. nutpie passes the present data as `arrays`."""
            value, gradient = compiled_code(point, *map(arrays.get, data_order))
            return float(value), np.asarray(gradient)

        def kept_values(point: Floats, **arrays: Any) -> dict[str, Floats]:
            """What the trace keeps of a draw: the point itself."""
            return {variable.name: point.copy()}

        compiled = nutpie.compiled_pyfunc.from_pyfunc(
            ndim=shape[0],
            make_logp_fn=lambda: log_density_and_gradient,
            make_expand_fn=lambda *seeds: kept_values,
            expanded_dtypes=[np.dtype(float)],
            expanded_shapes=[shape],
            expanded_names=[variable.name],
            shared_data=data,
            make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(-1, 1, shape),
        )
        return cls(compiled, backend, (variable.name,))

    def with_data(self, arrays: Mapping[str, Any]) -> Self:
        """The same model with other `arrays` in its `pm.Data`, by name. PyTensor compiles nothing again."""
        if self.backend == "jax":
            import jax

            arrays = jax.device_put(dict(arrays))
        return replace(self, compiled=self.compiled.with_data(**arrays))

    def run(
        self,
        draws: int,
        rng: np.random.Generator,
        tune: int = 1000,
        target_accept: float = 0.9,
        cores: int = 1,
        advance: Advance | None = None,
    ) -> NutsTrace:
        """Run `CHAINS` chains.

        Args:
            draws: How many draws each chain keeps.
            rng: Gives the seed.
            tune: How many steps each chain takes first, to adapt its step size and mass matrix. They are not kept.
            target_accept: The mean acceptance rate to tune for. A higher one gives shorter steps and fewer divergences.
            cores: How many chains run at once. The draws do not depend on it.
            advance: Called with the number of steps, tuning included, that the chains have taken since its last call.
        """
        settings: dict[str, Any] = {
            "draws": draws,
            "tune": tune,
            "chains": CHAINS,
            "target_accept": target_accept,
            "seed": int(rng.integers(2**63)),
            "cores": cores,
            "save_warmup": False,
            "progress_bar": False,
        }
        if advance is not None:
            settings["progress_callback"] = _progress_callback(advance)
        with _nutpie() as nutpie:
            # If it blocked, nutpie would answer Ctrl-C with half-finished chains.
            running = nutpie.sample(self.compiled, blocking=False, **settings)
            try:
                trace = running.wait()
            except KeyboardInterrupt:
                running.cancel()
                raise
        return NutsTrace(
            draws={name: trace["posterior"][name].to_numpy() for name in self.names},
            divergences=int(trace["sample_stats"]["diverging"].sum()),
        )


def _progress_callback(advance: Advance) -> Callable[[list[Any]], None]:
    """A callback for nutpie, which turns its reports of each chain's total steps into calls of `advance`."""
    reported = 0

    def report(chains: list[Any]) -> None:
        """Pass on the steps that are new since the last report."""
        nonlocal reported
        finished = sum(chain.finished_draws for chain in chains)
        advance(finished - reported)
        reported = finished

    return report


@contextmanager
def _nutpie() -> Iterator[Any]:
    """A context that yields the nutpie module, and silences PyMC. The import takes seconds, so it waits until here."""
    from burstfit.inference.pymc import quietly

    with quietly():
        import nutpie

        yield nutpie
