from pathlib import Path

import pytest

from gyropt import InputError
from gyropt.core.files import isolate_inputs, read_input, update_file, write_directory, write_file


@pytest.fixture
def input_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("tests").mkdir()
    Path("tests/input.csv").write_bytes(b"measured")
    with isolate_inputs():
        read_input("tests/input.csv")
        yield tmp_path / "tests" / "input.csv"


@pytest.mark.parametrize(
    "name",
    [
        "tests/input.csv",
        "tests/../tests/input.csv",
        "absent/../tests/input.csv",
        "soft.csv",
        "hard.csv",
        "linked/input.csv",
    ],
)
def test_input_is_protected_under_any_path(input_path, name):
    Path("soft.csv").symlink_to(input_path)
    Path("hard.csv").hardlink_to(input_path)
    Path("linked").symlink_to(input_path.parent)
    with pytest.raises(InputError, match="read as an input"):
        write_file(name, b"predicted", overwrite=True)
    with pytest.raises(InputError, match="read as an input"):
        write_directory(Path(name).parent, {Path(name).name: b"predicted"}, overwrite=True)
    assert input_path.read_bytes() == b"measured"


def test_input_is_not_removed_as_stale(input_path):
    with pytest.raises(InputError, match="read as an input"):
        write_directory("tests", {"a": b""}, overwrite=True, replaces=["input.csv"])


def test_update_file_replaces_input_and_keeps_protection(input_path):
    update_file(input_path, b"measured more")
    with pytest.raises(InputError, match="read as an input"):
        write_file(input_path, b"predicted", overwrite=True)
    assert input_path.read_bytes() == b"measured more"


def test_deleted_input_is_no_longer_protected(input_path):
    input_path.unlink()
    for content in (b"first", b"second"):
        write_file(input_path, content, overwrite=True)
    assert input_path.read_bytes() == b"second"


def test_missing_input_error_names_file(input_path):
    with pytest.raises(InputError, match=r"Cannot read other\.csv: no such file"):
        read_input("other.csv")
