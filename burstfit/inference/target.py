"""`Target`: all that a sampler knows of the posterior that it draws from."""

from typing import Protocol

from burstfit.arrays import Floats


class Target(Protocol):
    """A prior and a likelihood, evaluated on many draws at once.

    The usual target is a model joined to one gene's cells, `burstfit.likelihood.gene.Likelihood`, but any object with
    these four methods can be sampled. Every array of draws has a column for each draw, in one of two coordinates:

    - `z`, (dimensions, draws), is where samplers move. It has no bounds, and the nearer the posterior of `z` is to a
      Gaussian, the fewer draws are needed. There may be up to 14 dimensions.
    - `x`, (parameters, draws), is what the likelihood takes and what a `Posterior` holds. For the models it is the
      logarithms of the rates. It may have more rows than `z`.

    The density that is sampled, and whose integral over `z` is the evidence, is

        prior(x(z)) |dx/dz| × likelihood(x(z)).

    Example: the mean of a normal distribution with SD 1, with a standard normal prior, after observing the value 1.

    >>> import numpy as np
    >>> from scipy.stats import norm
    >>> from burstfit.inference import importance
    >>> class NormalMean:
    ...     def guess(self):
    ...         return np.zeros(1), np.eye(1)
    ...     def constrain(self, z):
    ...         return z, norm.logpdf(z[0])
    ...     def log_likelihood(self, x):
    ...         return norm.logpdf(1.0, loc=x[0])
    ...     def refine(self, x):
    ...         return False
    >>> posterior = importance.sample(NormalMean(), 1000, np.random.default_rng(0))
    >>> round(float(posterior.x[0] @ posterior.weights), 1)
    0.5
    """

    def guess(self) -> tuple[Floats, Floats]:
        """A rough mean (dimensions,) and covariance (dimensions, dimensions) of the posterior of `z`, to start from.

        Where there may be several modes, give a stack of each: (modes, dimensions) and (modes, dimensions, dimensions).
        They count equally, so repeat one to favour it. A poor guess costs time, but importance sampling may never
        find a mode that is far from every guess.
        """
        ...

    def constrain(self, z: Floats) -> tuple[Floats, Floats]:
        """Map draws `z` to `x`. Returns `x` and the log prior density of `z`, log prior(x) + log |dx/dz|, (draws,).

        The log evidence is right only if this density is normalised.
        """
        ...

    def log_likelihood(self, x: Floats) -> Floats:
        """The log probability of all the data at each draw, (draws,). A draw with -inf or NaN is impossible."""
        ...

    def refine(self, x: Floats) -> bool:
        """Make `log_likelihood` more accurate, if it is not accurate enough at the draws `x`.

        A likelihood may start as a cheap approximation, such as a coarse quadrature over cell sizes. The sampler calls
        this with a few draws from where it has found the posterior to lie.

        Returns whether `log_likelihood` has changed, in which case the sampler evaluates its draws again. A sampler
        may go on until the answer is False, so a target can be refined only finitely often. An exact one always
        returns False.
        """
        ...
