import numba
import numpy as np

from burstfit.simd.elementary import log_scaled, rescaled
from burstfit.simd.lanes import WIDTH, load, padded, splat, store


def test_padding_repeats_the_last_draw_and_leaves_a_full_array_alone():
    full = padded(np.array([[1, 2, 3]]))
    np.testing.assert_array_equal(full, [[1.0, 2.0] + [3.0] * (WIDTH - 2)])
    assert padded(full) is full


def test_negation_and_rescaling_are_exact():
    @numba.njit
    def apply(x):
        out = np.empty((4, WIDTH))
        mantissa, power = rescaled(load(x, 0, 0), splat(5000.0))
        store(out, 0, 0, -load(x, 0, 0))
        store(out, 1, 0, mantissa)
        store(out, 2, 0, power)
        store(out, 3, 0, log_scaled(mantissa, power))
        return out

    x = np.geomspace(1e-300, 1e300, WIDTH)
    negated, mantissa, power, logarithm = apply(x)
    half_mantissa, next_power = np.frexp(x)
    np.testing.assert_array_equal([negated, mantissa, power], [-x, 2 * half_mantissa, next_power + 4999])
    np.testing.assert_allclose(logarithm, np.log(x) + 5000 * np.log(2), rtol=1e-15)
