import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from burstfit.simd.compiler import kernel
from burstfit.simd.lanes import WIDTH
from burstfit.simd.lowest import fill_lowest

VALUES = st.floats(-1e300, 1e300) | st.sampled_from([-np.inf, -1.0, 0.0, 2.5])


@kernel
def fill(values, size, lowest, work):
    fill_lowest(values, size, lowest, work)


@given(st.lists(VALUES, min_size=1, max_size=70), st.floats(0, 1))
def test_they_are_the_first_of_the_sorted_values(values, share):
    lowest = np.empty(max(round(share * len(values)), 1))
    fill(np.append(values, np.full(WIDTH, np.inf)), len(values), lowest, np.empty(len(values) + WIDTH))
    np.testing.assert_array_equal(lowest, np.sort(values)[: len(lowest)])
