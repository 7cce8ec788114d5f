"""The intervals, against SciPy's own and against simulated studies whose truth is known."""

import numpy as np
import pytest
from scipy import stats

from vlnlib.analysis.intervals import Estimate, areas, interval

RANDOM = np.random.default_rng(0)
BUILDINGS = [300, 300, 300, 300, 300, 297, 252, 150, 90, 42, 18]  # as uneven as val-unseen's


def test_seeds_alone_give_welchs_interval():
    a, b, place = np.array([31.0, 35, 36]), np.array([30.0, 29, 33, 28]), np.arange(20) % 5
    _, *ours = interval([a[:, None].repeat(20, 1), -b[:, None].repeat(20, 1)], place)
    assert ours == pytest.approx(stats.ttest_ind(a, b, equal_var=False).confidence_interval())


@pytest.mark.parametrize("copies", [1, 3])
def test_places_alone_give_students_interval_however_many_episodes_each_has(copies):
    scores = RANDOM.normal(size=11)
    _, *ours = interval([np.tile(scores, (1, copies))], np.tile(np.arange(11), copies))
    assert ours == pytest.approx(stats.ttest_1samp(scores, 0).confidence_interval())


@pytest.mark.parametrize("seeds", [3, 5])
@pytest.mark.parametrize("sizes", [BUILDINGS, [50] * 16], ids=["buildings", "areas"])
@pytest.mark.parametrize(
    ("of_seeds", "of_places"), [(0, 0), (0.04, 0), (0, 0.06), (0.02, 0.03), (0.04, 0.06)]
)
def test_the_interval_covers_the_true_difference_93_times_in_100(seeds, sizes, of_seeds, of_places):
    """Two agents succeed 45% and 40% of the time. Each episode has a difficulty for both, and each
    agent has its own luck with every seed and in every place."""
    random, place = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    covered, widths = [], []
    for _ in range(1000):
        difficulty, arms = random.uniform(-0.2, 0.2, len(place)), []
        for rate, sign in ((0.45, 1), (0.40, -1)):
            luck = random.normal(0, of_seeds, (seeds, 1))
            luck = luck + random.normal(0, of_places, len(sizes))[place]
            arms.append(sign * 1.0 * (random.random(luck.shape) < rate + difficulty + luck))
        mean, low, high = interval(arms, place)
        covered.append(low <= 0.05 <= high)
        widths.append((high - low, mean))
    assert np.mean(covered) >= 0.93
    width, spread = np.mean(widths, 0)[0], np.std(widths, 0)[1]
    assert width < 1.7 * 2 * 1.96 * spread  # and it does not get there by being very wide


def test_areas_are_equal_blocks_of_the_map():
    points = np.array([(x, 1.1 * y) for x in range(8) for y in range(8)])
    area = areas(points, 4)
    assert np.bincount(area).tolist() == [4] * 16
    assert all(np.ptp(points[area == k], axis=0) == pytest.approx([1, 1.1]) for k in range(16))


def test_zero_is_printed_without_a_sign():
    assert str(Estimate(-0.04, -1.26, 0.0)) == "0.0 [-1.3, 0.0]"
