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
    name = "telegraph"
    extended_signature = "[rng],[size],(),(),()->[rng],()"
    _print_name = ("Telegraph", "\\operatorname{Telegraph}")

    @classmethod
    def rv_op(cls, kon: Tensor, koff: Tensor, ksyn: Tensor, *, size: Any = None, rng: Any = None) -> Tensor:
        """The count is Poisson(ksyn p), with p ~ Beta(kon, koff)."""
        kon, koff, ksyn = map(pt.as_tensor, (kon, koff, ksyn))
        rng, size = normalize_rng_param(rng), normalize_size_param(size)
        if rv_size_is_none(size):
            size = implicit_size_from_params(kon, koff, ksyn, ndims_params=cls.ndims_params)
        next_rng, activity = pt.random.beta(kon, koff, size=size, rng=rng, return_next_rng=True)
        next_rng, counts = pt.random.poisson(ksyn * activity, size=size, rng=next_rng, return_next_rng=True)
        return cls(inputs=[rng, size, kon, koff, ksyn], outputs=[next_rng, counts])(rng, size, kon, koff, ksyn)


class Telegraph(Discrete):
    """The steady-state mRNA count of one gene copy: `Telegraph("counts", kon, koff, ksyn, observed=counts)`.

    The promoter opens at `kon` and closes at `koff`; while open it makes mRNA at `ksyn`. Rates are per mRNA lifetime,
    and broadcast against each other and the counts. For size factors, multiply `ksyn` by them.

    The log probability has an exact gradient. It is -inf where kon, koff or ksyn / koff lies outside e^±30, and may be
    where it is below -10,000.
    """

    rv_type = TelegraphRV
    rv_op = TelegraphRV.rv_op

    @classmethod
    def dist(cls, kon: Tensor, koff: Tensor, ksyn: Tensor, **kwargs: Any) -> Tensor:
        return super().dist([kon, koff, ksyn], **kwargs)

    def support_point(rv: Tensor, size: Tensor, kon: Tensor, koff: Tensor, ksyn: Tensor) -> Tensor:
        mean = pt.round(ksyn * kon / (kon + koff))
        return mean if rv_size_is_none(size) else pt.full(size, mean)

    def logp(value: Tensor, kon: Tensor, koff: Tensor, ksyn: Tensor) -> Tensor:
        # PyTensor keeps small literals in narrow types, whose logarithms would be float32.
        log_kon, log_koff, log_ksyn = (pt.log(rate.astype("float64")) for rate in (kon, koff, ksyn))
        log_rates = pt.stack(pt.broadcast_arrays(log_kon, log_ksyn - log_koff, log_koff), axis=-1)
        possible = value >= 0
        counts = pt.switch(possible, value, 0).astype("int64")
        # Each set of rates is solved once, however many counts share it.
        shape = tuple(log_rates.shape)[:-1]
        which, each = pt.broadcast_arrays(pt.arange(pt.prod(shape, dtype="int64")).reshape(shape), counts)
        node = Elementwise().make_node(log_rates.reshape((-1, 3)), which.ravel(), each.ravel(), counts.max())
        result = pt.switch(possible, pt.reshape(node.outputs[0], each.shape), -np.inf)
        return check_parameters(result, kon > 0, koff > 0, ksyn > 0, msg="kon > 0, koff > 0, ksyn > 0")
