"""NUTS on any PyMC model, silently and reproducibly, with its diagnostics."""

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
MAX_R_HAT = 1.01


@dataclass(frozen=True)
class Chains:
    draws: dict[str, Floats]
    """By variable: (chains, draws, the variable's own shape)."""
    divergences: int
    """After tuning, in all chains."""

    @cached_property
    def r_hat(self) -> dict[str, Floats]:
        """By variable, in its own shape."""
        return {name: convergence.r_hat(np.moveaxis(values, (0, 1), (-2, -1))) for name, values in self.draws.items()}

    @cached_property
    def ess(self) -> dict[str, Floats]:
        """The bulk effective sample size by variable, in its own shape."""
        return {name: convergence.ess(np.moveaxis(values, (0, 1), (-2, -1))) for name, values in self.draws.items()}

    @property
    def diagnostics(self) -> dict[str, float]:
        """The worst of all the variables."""
        return {
            "ess": float(np.min([values.min() for values in self.ess.values()])),
            "r_hat": float(np.max([values.max() for values in self.r_hat.values()])),
            "divergences": self.divergences,
        }


@dataclass(frozen=True)
class Nuts:
    """A compiled model: `Nuts.compile(model, "numba", names).run(1000, rng)`."""

    compiled: Any
    backend: str
    names: tuple[str, ...]

    @classmethod
    def compile(cls, model: Any, backend: str, names: Sequence[str]) -> Self:
        """`names` are the variables to keep. Chains start within 1 of the model's initial values, once transformed."""
        with _nutpie() as nutpie:
            compiled = nutpie.compile_pymc_model(model, backend=backend, var_names=names, freeze_model=False)
        return cls(compiled, backend, tuple(names))

    @classmethod
    def compile_quickly(cls, model: Any, backend: str) -> Self:
        """For a model whose one variable is an unbounded vector. Chains start within 1 of zero.

        nutpie's own wrapper takes ten seconds to compile in every process. This one calls PyTensor's cached code from
        Python, which suits short runs on one core.
        """
        (variable,), data = model.value_vars, {shared.name: shared.get_value() for shared in model.data_vars}
        shape, name = variable.type.shape, variable.name
        with _nutpie() as nutpie:
            outputs = [model.logp(), model.dlogp()]
            function = model.compile_fn(outputs, inputs=[variable], mode=backend.upper(), point_fn=False)
        order, compiled_code = [shared.name for shared in function.get_shared()], function.vm.jit_fn

        def log_density(point: Floats, **arrays: Any) -> tuple[float, Floats]:
            value, gradient = compiled_code(point, *map(arrays.get, order))
            return float(value), np.asarray(gradient)

        compiled = nutpie.compiled_pyfunc.from_pyfunc(
            ndim=shape[0],
            make_logp_fn=lambda: log_density,
            make_expand_fn=lambda *seeds: lambda point, **arrays: {name: point.copy()},
            expanded_dtypes=[np.dtype(float)],
            expanded_shapes=[shape],
            expanded_names=[name],
            shared_data=data,
            make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(-1, 1, shape),
        )
        return cls(compiled, backend, (name,))

    def with_data(self, arrays: Mapping[str, Any]) -> Self:
        """The same model with other values in its `pm.Data`, and no new PyTensor compilation."""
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
    ) -> Chains:
        """`draws` in each of `CHAINS` chains. They do not depend on `cores`."""
        settings: dict[str, Any] = {"draws": draws, "tune": tune, "chains": CHAINS, "target_accept": target_accept}
        settings |= {"seed": int(rng.integers(2**63)), "cores": cores, "save_warmup": False, "progress_bar": False}
        if advance is not None:
            settings["progress_callback"] = _counter(advance)
        with _nutpie() as nutpie:
            # If it blocked, nutpie would answer Ctrl-C with half-finished chains.
            running = nutpie.sample(self.compiled, blocking=False, **settings)
            try:
                trace = running.wait()
            except KeyboardInterrupt:
                running.cancel()
                raise
        kept = {name: trace["posterior"][name].to_numpy() for name in self.names}
        return Chains(kept, int(trace["sample_stats"]["diverging"].sum()))


def _counter(advance: Advance) -> Callable[[list[Any]], None]:
    """From nutpie's reports on the chains to steps of a progress bar."""
    shown = 0

    def report(chains: list[Any]) -> None:
        nonlocal shown
        finished = sum(chain.finished_draws for chain in chains)
        advance(finished - shown)
        shown = finished

    return report


@contextmanager
def _nutpie() -> Iterator[Any]:
    """Imported on demand, since it takes seconds."""
    from burstfit.inference.pymc import quietly

    with quietly():
        import nutpie

        yield nutpie
