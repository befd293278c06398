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
    outside e^±30, and may be where it is below -10,000. There is no CDF and no second derivative. Under JAX, the counts
    must be constants of the graph, as `observed` values are in `pm.sample`.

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
        # PyTensor keeps small literals in narrow types, whose logarithms would be float32.
        log_kon, log_koff, log_ksyn = (pt.log(rate.astype("float64")) for rate in (kon, koff, ksyn))
        log_burst_size = log_ksyn - log_koff
        log_rates = pt.stack(pt.broadcast_arrays(log_kon, log_burst_size, log_koff), axis=-1)
        possible = value >= 0
        counts = pt.switch(possible, value, 0).astype("int64")

        # Each set of rates is solved once, however many counts share it. So its number is broadcast in its place.
        rates_shape = tuple(log_rates.shape)[:-1]
        row_numbers = pt.arange(pt.prod(rates_shape, dtype="int64")).reshape(rates_shape)
        rate_rows, all_counts = pt.broadcast_arrays(row_numbers, counts)
        node = Elementwise().make_node(log_rates.reshape((-1, 3)), rate_rows.ravel(), all_counts.ravel(), counts.max())
        log_probabilities, _ = node.outputs
        result = pt.switch(possible, pt.reshape(log_probabilities, all_counts.shape), -np.inf)
        return check_parameters(result, kon > 0, koff > 0, ksyn > 0, msg="kon > 0, koff > 0, ksyn > 0")
