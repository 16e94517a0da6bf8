"""A launch line never gets an allocator setting that the card refuses."""

import pytest

from labutils.launch.environment import translate_variables
from labutils.launch.messages import Messages

CUDAS, OURS, SHARED = "PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_NPU_ALLOC_CONF", "PYTORCH_ALLOC_CONF"
GROWS = "expandable_segments:True"


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({CUDAS: f"max_split_size_mb:64, {GROWS}"}, {OURS: GROWS}),
        ({SHARED: f"{GROWS},garbage_collection_threshold:0.6"}, {SHARED: GROWS}),
        ({CUDAS: "backend:native,pinned_num_register_threads:8"}, {}),
        ({CUDAS: "max_split_size_mb:64", SHARED: GROWS}, {SHARED: GROWS}),
        (
            {CUDAS: "roundup_power2_divisions:[256:1,>:4],backend:cudaMallocAsync"},
            {OURS: "roundup_power2_divisions:[256:1,>:4]"},
        ),
    ],
)
def test_what_torch_npu_refuses_is_dropped_with_a_note(given, expected):
    notes = Messages()
    assert translate_variables(given, "npu", notes) == expected
    assert notes.render(name_cards=False)


def test_a_setting_that_suits_the_card_passes_without_a_note():
    notes = Messages()
    assert translate_variables({SHARED: GROWS}, "npu", notes) == {SHARED: GROWS}
    assert not notes.render(name_cards=False)
