import errno
import os
from pathlib import Path

import pytest

from gyropt import InputError
from gyropt.core.files import atomic_directory, atomic_write, write_directory, write_file

OLD_FILES = {"a": b"old a", "b": b"old b", "stale": b"old", "notes.txt": b"user"}


def read_tree(directory):
    """Return the content of every path under a directory, including hidden ones."""
    return {
        path.relative_to(directory).as_posix(): path.read_bytes() if path.is_file() else None
        for path in directory.rglob("*")
    }


@pytest.fixture
def directory(tmp_path):
    write_directory(tmp_path / "out", OLD_FILES)
    return tmp_path / "out"


def test_interrupted_write_leaves_directory_unchanged(directory):
    with pytest.raises(KeyboardInterrupt), atomic_write(directory / "a", overwrite=True) as stream:
        stream.write(b"new")
        raise KeyboardInterrupt
    assert read_tree(directory) == OLD_FILES


@pytest.mark.parametrize("write", [atomic_write, atomic_directory])
def test_interrupted_write_creates_no_directory(tmp_path, write):
    with pytest.raises(KeyboardInterrupt), write(tmp_path / "new" / "out"):
        raise KeyboardInterrupt
    assert read_tree(tmp_path) == {}


def test_file_created_during_write_is_not_replaced(tmp_path):
    with pytest.raises(InputError, match="exists"), atomic_write(tmp_path / "a"):
        (tmp_path / "a").write_bytes(b"theirs")
    assert read_tree(tmp_path) == {"a": b"theirs"}


def test_one_existing_file_aborts_directory_write(directory):
    with pytest.raises(InputError, match="b exists") as error:
        write_directory(directory, {"0": b"1", "b": b"2"})
    assert error.value.field == "overwrite"
    assert read_tree(directory) == OLD_FILES


def test_stale_files_are_removed_and_others_kept(directory):
    with atomic_directory(
        directory, overwrite=True, replaces=["a", "b", "stale", "absent"]
    ) as staged:
        write_file(staged / "a", b"new a")
        write_file(staged / "layers" / "c", b"new c")
    assert read_tree(directory) == {"a": b"new a", "layers": None, "layers/c": b"new c"} | {
        "notes.txt": b"user"
    }


def test_stale_file_removal_requires_overwrite(directory):
    with pytest.raises(InputError, match="stale exists"):
        write_directory(directory, {"c": b""}, replaces=["stale"])
    assert read_tree(directory) == OLD_FILES


@pytest.mark.parametrize("failing_move", range(6))
@pytest.mark.parametrize("is_interrupt", [False, True])
def test_failed_move_rolls_back_and_retry_succeeds(
    directory, monkeypatch, failing_move, is_interrupt
):
    new_files, moves, replace = (
        {"a": b"1", "b": b"2", "layers/c": b"3"},
        iter(range(99)),
        Path.replace,
    )

    def replace_or_fail(source, destination):
        is_failing = next(moves) == failing_move
        if is_failing and not is_interrupt:  # as Windows answers while Excel has the file open
            raise PermissionError(errno.EACCES, "Permission denied", str(source))
        replace(source, destination)
        if is_failing:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", replace_or_fail)
    with pytest.raises(KeyboardInterrupt if is_interrupt else InputError) as error:
        write_directory(directory, new_files, overwrite=True, replaces=["stale"])
    assert read_tree(directory) == OLD_FILES
    assert is_interrupt or ("Excel" in str(error.value) and ".part" not in str(error.value))
    write_directory(directory, new_files, overwrite=True, replaces=["stale"])
    assert read_tree(directory) == new_files | {"layers": None, "notes.txt": b"user"}


def test_disk_full_error_names_output_path(tmp_path):
    raises_disk_full = pytest.raises(InputError, match=r"Cannot write .*cube\.stl.*disk is full")
    with raises_disk_full, atomic_write(tmp_path / "cube.stl"):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_name_too_long_error_has_hint(tmp_path):
    with pytest.raises(InputError, match="shorter name"):
        write_file(tmp_path / ("x" * 300), b"")


def test_replaced_file_keeps_permissions(directory):
    for name in "ab":
        (directory / name).chmod(0o660)
    write_file(directory / "a", b"", overwrite=True)
    write_directory(directory, {"b": b""}, overwrite=True)
    assert [(directory / name).stat().st_mode & 0o777 for name in "ab"] == [0o660, 0o660]


def test_file_at_directory_path_raises(tmp_path):
    (tmp_path / "out").write_text("user")
    with pytest.raises(InputError, match="out is a file"):
        write_directory(tmp_path / "out", {"a": b"1"}, overwrite=True)


def test_name_outside_directory_raises(directory):
    with pytest.raises(ValueError, match="outside"):
        write_directory(directory / "inner", {}, overwrite=True, replaces=["../notes.txt"])
    assert read_tree(directory) == OLD_FILES
