"""`Telegraph`, a distribution for users' own PyMC models."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.dist_math import check_parameters
from pymc.distributions.distribution import Discrete, SymbolicRandomVariable
from pymc.distributions.shape_utils import implicit_size_from_params, rv_size_is_none
from pymc.pytensorf import normalize_rng_param
from pytensor.tensor.random.utils import normalize_size_param

from burstfit.inference.pymc.ops import Elementwise, Tensor

_SMALLEST_COMPLEMENT = 1e-8
"""An upper tail under this is summed, since rounding would swamp 1 - CDF."""
_TAIL_MARGIN = 50
"""The sum for such a tail above the count n ends at 2 n plus this."""


class TelegraphRV(SymbolicRandomVariable):
    """The random variable behind `Telegraph`, which tells PyMC how to draw counts."""

    name = "telegraph"
    extended_signature = "[rng],[size],(),(),()->[rng],()"
    _print_name = ("Telegraph", "\\operatorname{Telegraph}")

    @classmethod
    def rv_op(cls, kon: Tensor, koff: Tensor, ksyn: Tensor, *, size: Any = None, rng: Any = None) -> Tensor:
        """The graph that draws counts exactly: Poisson(ksyn x), with the promoter's activity x ~ Beta(kon, koff).

        The rates are per mRNA lifetime. `size` is the draws' shape, by default that of the rates broadcast together,
        and `rng` is PyTensor's random generator.
        """
        kon, koff, ksyn = map(pt.as_tensor, (kon, koff, ksyn))
        rng = normalize_rng_param(rng)
        size = normalize_size_param(size)
        if rv_size_is_none(size):
            size = implicit_size_from_params(kon, koff, ksyn, ndims_params=cls.ndims_params)
        next_rng, activity = pt.random.beta(kon, koff, size=size, rng=rng, return_next_rng=True)
        next_rng, counts = pt.random.poisson(ksyn * activity, size=size, rng=next_rng, return_next_rng=True)
        inputs = [rng, size, kon, koff, ksyn]
        operation = cls(inputs=inputs, outputs=[next_rng, counts])
        return operation(*inputs)


class Telegraph(Discrete):
    """The steady-state mRNA count of one gene copy under the telegraph model, as a PyMC distribution.

    The promoter turns ON at the rate `kon` and OFF at the rate `koff`. While it is ON it makes mRNA at the rate `ksyn`,
    and each molecule decays at the rate 1. The count is then Poisson(ksyn x), with x ~ Beta(kon, koff), which gives
    (Peccoud and Ycart 1995)

        P(n) = ksynⁿ / n! × (kon)ₙ / (kon + koff)ₙ × 1F1(kon + n; kon + koff + n; -ksyn)

    where (a)ₙ is the rising factorial. The mean is ksyn × kon / (kon + koff), and the burst size is ksyn / koff.

    The log probability has an exact gradient, so NUTS can sample it. It is -inf where kon, koff or the burst size lies
    outside e^±30, and may be where it is below -10,000. There is no second derivative. Under JAX, the counts must be
    constants of the graph, as `observed` values are in `pm.sample`. The log CDF serves `pm.Censored` and
    `pm.Truncated`; it sums the probabilities, so its cost grows with the largest count or bound.

    Args:
        name: The variable's name in the model.
        kon: The rate of turning ON, per mRNA lifetime. Like the other two rates, it is a positive number, array or
            PyMC variable, and broadcasts against them and the counts.
        koff: The rate of turning OFF, per mRNA lifetime.
        ksyn: Molecules made per mRNA lifetime while ON. For size factors, multiply it by them. That costs a solve
            for each cell.
        **kwargs: What every PyMC distribution takes, such as `observed`, `shape` and `dims`.

    Example:
        Infer kon and the burst size, where koff is known:

        >>> import pymc as pm
        >>> from burstfit import Telegraph
        >>> with pm.Model() as model:
        ...     kon = pm.LogNormal("kon", 0, 1.5)
        ...     burst_size = pm.LogNormal("burst_size", 1.4, 1.5)
        ...     counts = Telegraph("counts", kon, 10, 10 * burst_size, observed=[0, 3, 12, 0, 7, 1])
        >>> trace = pm.sample(model=model)  # doctest: +SKIP

        Outside a model, use `Telegraph.dist`:

        >>> pm.logp(Telegraph.dist(kon=1, koff=1, ksyn=2), [0, 1, 2]).exp().eval().round(3)
        array([0.432, 0.297, 0.162])
    """

    rv_type = TelegraphRV
    rv_op = TelegraphRV.rv_op

    @classmethod
    def dist(cls, kon: Tensor, koff: Tensor, ksyn: Tensor, **kwargs: Any) -> Tensor:
        """The distribution with no name and in no model, for `pm.draw`, `pm.logp` or a mixture's components.

        The rates are those of `Telegraph`. `kwargs` are PyMC's own, such as `shape`.
        """
        return super().dist([kon, koff, ksyn], **kwargs)

    def support_point(rv: Tensor, size: Tensor, kon: Tensor, koff: Tensor, ksyn: Tensor) -> Tensor:
        """A likely count, from which PyMC starts an unobserved variable: the mean, rounded."""
        mean = pt.round(ksyn * kon / (kon + koff))
        return mean if rv_size_is_none(size) else pt.full(size, mean)

    def logp(value: Tensor, kon: Tensor, koff: Tensor, ksyn: Tensor) -> Tensor:
        """The log probability of each count in `value`, broadcast against the rates. A negative count gets -inf."""
        possible = value >= 0
        counts = pt.switch(possible, value, 0).astype("int64")
        log_rates, rate_rows = _log_rates(kon, koff, ksyn)
        result = pt.switch(possible, _log_pmf(log_rates, rate_rows, counts), -np.inf)
        return _checked(result, kon, koff, ksyn)

    def logcdf(value: Tensor, kon: Tensor, koff: Tensor, ksyn: Tensor) -> Tensor:
        """log P(count ≤ `value`), broadcast against the rates."""
        bounds = _whole_bounds(value)
        log_pmf, counts = _table(kon, koff, ksyn, _largest(bounds))
        result = pt.minimum(_log_sum(log_pmf, counts <= bounds[..., None]), 0)
        result = pt.switch(value < 0, -np.inf, pt.switch(pt.isinf(value), 0, result))
        return _checked(result, kon, koff, ksyn)

    def logccdf(value: Tensor, kon: Tensor, koff: Tensor, ksyn: Tensor) -> Tensor:
        """log P(count > `value`), broadcast against the rates. It stays finite far out, where chains may start."""
        bounds = _whole_bounds(value)
        log_pmf, counts = _table(kon, koff, ksyn, 2 * _largest(bounds) + _TAIL_MARGIN)
        complement = -pt.expm1(_log_sum(log_pmf, counts <= bounds[..., None]))
        from_below = pt.log(pt.maximum(complement, _SMALLEST_COMPLEMENT))
        from_above = _log_sum(log_pmf, counts > bounds[..., None])
        result = pt.switch(complement > _SMALLEST_COMPLEMENT, from_below, from_above)
        result = pt.switch(value < 0, 0, pt.switch(pt.isinf(value), -np.inf, result))
        return _checked(result, kon, koff, ksyn)


def _log_rates(kon: Tensor, koff: Tensor, ksyn: Tensor) -> tuple[Tensor, Tensor]:
    """The sets of log rates as `Elementwise` takes them, (rows, 3), and each set's row, in the rates' common shape."""
    # PyTensor keeps small literals in narrow types, whose logarithms would be float32.
    log_kon, log_koff, log_ksyn = (pt.log(rate.astype("float64")) for rate in (kon, koff, ksyn))
    log_burst_size = log_ksyn - log_koff
    log_rates = pt.stack(pt.broadcast_arrays(log_kon, log_burst_size, log_koff), axis=-1)
    shape = tuple(log_rates.shape)[:-1]
    rows = pt.prod(shape, dtype="int64")
    return log_rates.reshape((rows, 3)), pt.arange(rows).reshape(shape)


def _log_pmf(log_rates: Tensor, rate_rows: Tensor, counts: Tensor) -> Tensor:
    """log P of the counts, broadcast against their rows of rates. Each row is solved once, however many share it."""
    all_rows, all_counts = pt.broadcast_arrays(rate_rows, counts)
    node = Elementwise().make_node(log_rates, all_rows.ravel(), all_counts.ravel(), _largest(counts))
    log_probabilities, _ = node.outputs
    return pt.reshape(log_probabilities, all_counts.shape)


def _table(kon: Tensor, koff: Tensor, ksyn: Tensor, top: Tensor) -> tuple[Tensor, Tensor]:
    """log P of every count from 0 to `top`, (*the rates' shape, counts), and those counts."""
    log_rates, rate_rows = _log_rates(kon, koff, ksyn)
    counts = pt.arange(top + 1)
    return _log_pmf(log_rates, rate_rows[..., None], counts), counts


def _log_sum(log_pmf: Tensor, included: Tensor) -> Tensor:
    """The log of the total probability of the included counts, which lie along the last axis."""
    return pt.logsumexp(pt.switch(included, log_pmf, -np.inf), axis=-1)


def _whole_bounds(value: Tensor) -> Tensor:
    """The largest count that is at most each value, with 0 in place of a negative or an infinite one."""
    return pt.switch((value < 0) | pt.isinf(value), 0, value).astype("int64")


def _largest(counts: Tensor) -> Tensor:
    """The largest of the counts, or 0 if there are none."""
    return pt.concatenate([counts.ravel(), [0]]).max()


def _checked(result: Tensor, kon: Tensor, koff: Tensor, ksyn: Tensor) -> Tensor:
    return check_parameters(result, kon > 0, koff > 0, ksyn > 0, msg="kon > 0, koff > 0, ksyn > 0")
