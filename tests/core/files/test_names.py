from pathlib import PureWindowsPath

from hypothesis import given, settings, strategies as st

from gyropt.core.files import make_safe_stems


def test_valid_names_are_kept_and_others_sanitized():
    names = ["S01", "s01", "CON", "nul.2", "Console", "../a b", "", "试样 1", "builds"]
    stems = ["S01", "s01_2", "CON_", "nul_.2", "Console", "a_b", "specimen", "试样_1", "builds_2"]
    assert make_safe_stems(names, reserved=["Builds"]) == stems


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text() | st.sampled_from(["aux", "AUX", "aux_", "COM¹", "a", "A", "a_2"])))
def test_stems_are_distinct_and_portable(names):
    files = [f"{stem}.png" for stem in make_safe_stems(names)]
    assert len({name.casefold() for name in files}) == len(names)
    for name in files:
        assert PureWindowsPath(name).name == name
        assert name.split(".")[0].upper() not in {"", "AUX", "COM¹"}
        assert len(name.encode()) < 256
