import numba
import numpy as np

from burstfit.simd.elementary import exp, log, log1p, log_add_exp
from burstfit.simd.lanes import WIDTH, load, store


def test_elementary_functions_match_libm():
    @numba.njit
    def apply(x):
        out = np.empty((4, len(x)))
        for column in range(0, len(x), WIDTH):
            value = load(x, 0, column)
            store(out, 0, column, exp(value))
            store(out, 1, column, log(exp(value)))
            store(out, 2, column, log1p(exp(value)))
            store(out, 3, column, log_add_exp(value, value * 0.5 + 1.0))
        return out

    x = np.concatenate([np.linspace(-690, 690, 8000), np.linspace(-2, 2, 8000)])
    found = apply(x)
    np.testing.assert_allclose(found[0], np.exp(x), rtol=2e-15)
    np.testing.assert_allclose(found[1], np.log(found[0]), rtol=2e-15)
    np.testing.assert_allclose(found[2], np.log1p(found[0]), rtol=2e-15)
    np.testing.assert_allclose(found[3], np.logaddexp(x, x / 2 + 1), rtol=2e-15, atol=1e-15)
    assert not apply(np.tile([-np.inf, np.nan, -800, -1e300], 4))[0].any()
