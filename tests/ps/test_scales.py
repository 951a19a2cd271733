import numpy as np
import pytest

from olaf_ps.scales import Scales


@pytest.mark.parametrize("size", [1e-7, 1e-2, 1e3])
def test_a_scale_settles_where_there_is_precision_and_headroom_and_then_stays(size):
    scales, seen = Scales(1), []
    for magnitude in size * np.random.default_rng(0).lognormal(0, 0.3, 2000):
        scales.observe(0, magnitude)
        seen.append(scales.current[0])
    assert 2**7 < size / 2.0 ** seen[-1] < 2**13
    assert np.count_nonzero(np.diff(seen)) <= 2
