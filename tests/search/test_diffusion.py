import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from motiondb.search.diffusion import diffused_order


def two_groups(count):
    """Vectors in two clusters, and which of them are in the first."""
    random = np.random.default_rng(0)
    first = np.arange(count) % 2 == 0
    first[:8] = True
    centres = random.normal(0, 25, (2, 64))
    return first, (centres[1 - first] + random.normal(0, 5, (count, 64))).astype(np.float32) / 200


def test_the_group_of_the_nearest_clips_moves_up():
    first, vectors = two_groups(40)
    order = diffused_order(np.linspace(0.7, 1.2, 40, dtype=np.float32), vectors)
    assert first[order[: first.sum()]].all()


@given(st.lists(st.floats(0, 3, width=32), min_size=0, max_size=40), st.integers(0, 12))
def test_it_is_a_permutation_in_which_copies_and_the_nearest_stay(values, copies):
    distances = np.sort(np.array([0] * copies + values, np.float32))
    order = diffused_order(distances, two_groups(60)[1][: len(distances)])
    assert sorted(order) == [*range(len(distances))]
    assert order[: max(copies, 1)].tolist() == [*range(min(max(copies, 1), len(order)))]
