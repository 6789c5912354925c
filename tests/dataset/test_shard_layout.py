"""Which scene lies in which split."""

from hypothesis import given
from hypothesis import strategies as st

from synthgen.dataset.layout import Layout


@given(st.integers(1, 300), st.sampled_from([0, 2, 3, 10]))
def test_split_arithmetic_agrees_with_counting(n, every):
    layout = Layout(n, 7, 1, every)
    for split in ("train", "validation"):
        scenes = [i for i in range(n) if (every > 0 and i % every == every - 1) == (split == "validation")]
        assert layout.count_before(split, n) == len(scenes)
        assert [layout.nth_scene(split, rank) for rank in range(len(scenes))] == scenes
