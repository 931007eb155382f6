"""Safe file access: atomic outputs, protected inputs and portable names.

An output is written in a hidden `.part` staging directory on the same file system, and then
renamed, so it appears complete or not at all. The writer holds an OS lock on that directory, which
is released however the process ends, so that a later run can remove abandoned ones.

No output may replace a file that was read with `read_input` or marked with `mark_input`. In Python
the mark lasts as long as the process, because results are saved by a later call.
"""

import errno
import os
import platform
import re
import secrets
import shutil
import sys
import time
import unicodedata
import uuid
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from os import PathLike
from pathlib import Path, PurePath
from typing import BinaryIO

from gyropt.core.errors import InputError

# Windows gives the same error for a file that is held open as for one that is forbidden.
_ACCESS_HINT = (
    "If Excel or another program has it open, close it there. "
    "Otherwise check your permissions for the file and its directory."
)
_HINTS_BY_ERRNO = {
    errno.EACCES: _ACCESS_HINT,
    errno.EPERM: _ACCESS_HINT,
    errno.EBUSY: _ACCESS_HINT,
    errno.ENOENT: "Check the name and the directory.",
    errno.ENOTDIR: "A part of that path is a file, not a directory.",
    errno.EISDIR: "Name a file, not a directory.",
    errno.ENOSPC: "The disk is full. Free some space, or choose another disk.",
    errno.EDQUOT: "Your disk quota is full. Free some space, or choose another disk.",
    errno.EFBIG: "The file is too large for this disk. Choose another disk.",
    errno.EROFS: "The disk is read-only. Choose another directory.",
    errno.ENAMETOOLONG: "Choose a shorter name.",
    errno.EINVAL: 'The name may hold a character that the disk forbids, such as : ? * " < > or |.',
}

# The first four digits identify the host: a network or synchronised disk may not share locks.
_HOST_TAG = f"{zlib.crc32(platform.node().encode()) & 0xFFFF:04x}"
_STAGING_NAME = re.compile(r"\.gyropt-(?P<host_tag>[0-9a-f]{4})[0-9a-f]{8}\.part")
_MAX_WRITE_S = 24 * 3600  # far above the longest write; decides where a lock cannot

_MAX_STEM_CHARACTERS = 60  # at four bytes each, within the 255 bytes that a name may take
# Windows treats these as devices, whatever follows the first dot.
_DEVICE_NAME = re.compile(r"^(con|prn|aux|nul|(com|lpt)[0-9¹²³])(?=\.|$)", re.IGNORECASE)

_PROCESS_INPUTS: set[Path] = set()
_inputs = ContextVar("inputs", default=_PROCESS_INPUTS)


def convert_os_error(error: OSError, path: str | PathLike[str], verb: str) -> InputError:
    """Return an error such as "Cannot write tests.csv: permission denied.", with a hint."""
    reason = (error.strerror or str(error)).rstrip(".")
    problem = f"Cannot {verb} {path}: {reason[:1].lower()}{reason[1:]}."
    return InputError(problem, _HINTS_BY_ERRNO.get(error.errno or 0, ""))


@contextmanager
def translate_os_errors(path: str | PathLike[str], verb: str) -> Iterator[None]:
    """Report the block's OSError as an InputError about `path`, not a staging or lock file."""
    try:
        yield
    except OSError as error:
        raise convert_os_error(error, path, verb) from error


def mark_input(path: str | PathLike[str]) -> Path:
    """Protect from replacement a file that another library, thread or process will read."""
    with suppress(OSError):  # the reader reports why it cannot be read
        if Path(path).is_file():
            _inputs.get().add(Path(path).resolve())
    return Path(path)


def read_input(path: str | PathLike[str]) -> bytes:
    """Return the content of a user's file, and protect it from replacement."""
    with translate_os_errors(path, "read"):
        return mark_input(path).read_bytes()


@contextmanager
def isolate_inputs() -> Iterator[None]:
    """Give the block its own set of inputs: for one command, or to read an earlier output."""
    token = _inputs.set(set())
    try:
        yield
    finally:
        _inputs.reset(token)


def _validate_not_inputs(paths: Iterable[Path]) -> None:
    """Raise if any of `paths` is an input, under any name or link."""
    marked = _inputs.get()
    file_ids = {path: _get_file_id(path) for path in marked.copy()}
    marked -= {path for path, file_id in file_ids.items() if file_id is None}  # deleted
    protected = set(file_ids.values()) - {None}
    for path in paths:
        if _get_file_id(path) in protected:
            raise InputError(
                f"{path} was read as an input, so it is never replaced.",
                "Choose another name for the output.",
            )


def _get_file_id(path: Path) -> tuple[int, int] | Path | None:
    """Return a key that all names of one file share, or None if there is no such file."""
    path = Path(os.path.realpath(path))
    try:
        status = path.stat()
    except OSError:
        return None
    # Some network drives give every file the inode number 0.
    return (status.st_dev, status.st_ino) if status.st_ino else path


def validate_output_paths(paths: Iterable[Path], *, overwrite: bool) -> None:
    """Raise InputError if a path cannot be written. Call it before slow work, to fail early."""
    paths = list(paths)
    _validate_not_inputs(paths)
    for path in paths:
        with translate_os_errors(path, "write"):
            _validate_writable(path, overwrite=overwrite)


@contextmanager
def atomic_write(path: str | PathLike[str], *, overwrite: bool = False) -> Iterator[BinaryIO]:
    """Open a binary file that appears at `path` only if the block completes.

    Raises
    ------
    InputError
        If `path` is an input, exists without `overwrite`, or cannot be written.
    """
    validate_output_paths([Path(path)], overwrite=overwrite)
    with translate_os_errors(path, "write"):
        target = Path(os.path.realpath(path))  # replace a link's target, not the link
        with _stage_output(target.parent) as staged:
            with staged.open("xb") as stream:
                yield stream
            # Validated again, because the block may have taken minutes.
            validate_output_paths([Path(path)], overwrite=overwrite)
            _copy_permissions(target, staged)
            target.parent.mkdir(parents=True, exist_ok=True)
            staged.replace(target)


def write_file(path: str | PathLike[str], content: bytes, *, overwrite: bool = False) -> None:
    """Write `content` atomically. See `atomic_write`."""
    with atomic_write(path, overwrite=overwrite) as stream:
        stream.write(content)


def update_file(path: str | PathLike[str], content: bytes) -> None:
    """Write a file that the user asked to edit. Only this function may replace an input."""
    with isolate_inputs():
        write_file(path, content, overwrite=True)
    mark_input(path)


@contextmanager
def atomic_directory(
    directory: str | PathLike[str], *, overwrite: bool = False, replaces: Iterable[str] = ()
) -> Iterator[Path]:
    """Yield an empty directory, whose files all move into `directory` if the block completes.

    Parameters
    ----------
    directory : path
    overwrite : bool
        Whether existing files may be replaced or removed.
    replaces : iterable of str
        Names that an earlier run may have written. Those that are not written again are removed,
        since they would be mistaken for this run's. Any other file is kept.

    Raises
    ------
    InputError
        If a file is an input, exists without `overwrite`, or cannot be written.
    """
    directory, stale_names = Path(directory), {_to_relative_path(name) for name in replaces}
    validate_output_paths((directory / name for name in sorted(stale_names)), overwrite=overwrite)
    with translate_os_errors(directory, "write to"):
        _validate_not_files([directory, *directory.parents])
        target = Path(os.path.realpath(directory))
        with _stage_output(target) as staged:
            staged.mkdir()
            yield staged
            names = {path.relative_to(staged) for path in staged.rglob("*") if path.is_file()}
            validate_output_paths(
                (directory / name for name in sorted(names | stale_names)), overwrite=overwrite
            )
            if target.exists():
                _replace_files(staged, target, sorted(names | stale_names))
            else:
                target.parent.mkdir(parents=True, exist_ok=True)
                staged.rename(target)


def write_directory(
    directory: str | PathLike[str],
    files: Mapping[str, bytes],
    *,
    overwrite: bool = False,
    replaces: Iterable[str] = (),
) -> None:
    """Write all of `files`, by name, into `directory`, or none. See `atomic_directory`."""
    with atomic_directory(directory, overwrite=overwrite, replaces=replaces) as staged:
        for name, content in files.items():
            path = staged / _to_relative_path(name)
            with translate_os_errors(Path(directory, name), "write"):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)


def _replace_files(staged: Path, directory: Path, names: list[PurePath]) -> None:
    """Move the old files out and the new ones in. If any move fails, undo the others."""
    # Not a `.part`: after a kill or a failed undo it holds the only copy of the old files.
    backup = directory / f".gyropt-{uuid.uuid4().hex[:12]}.old"
    with ExitStack() as undo:
        backup.mkdir()
        undo.callback(backup.rmdir)
        for index, name in enumerate(names):
            new, path = staged / name, directory / name
            with translate_os_errors(path, "write"):
                if new.exists():
                    _copy_permissions(path, new)
                if os.path.lexists(path):
                    _move_with_undo(path, backup / str(index), undo)
                if new.exists():
                    _make_directory_with_undo(path.parent, undo)
                    _move_with_undo(new, path, undo)
        undo.pop_all()
    shutil.rmtree(backup, ignore_errors=True)


def _move_with_undo(source: Path, destination: Path, undo: ExitStack) -> None:
    # The undo is registered first, because Ctrl-C may come straight after the move.
    undo.callback(lambda: os.path.lexists(destination) and destination.replace(source))
    source.replace(destination)


def _make_directory_with_undo(directory: Path, undo: ExitStack) -> None:
    if not directory.exists():
        _make_directory_with_undo(directory.parent, undo)
        directory.mkdir()
        undo.callback(directory.rmdir)


def _validate_writable(path: Path, *, overwrite: bool) -> None:
    _validate_not_files(path.parents)
    target = Path(os.path.realpath(path))
    if not target.exists():
        return
    if not target.is_file():
        raise InputError(
            f"{path} is a {'directory' if target.is_dir() else 'device'}.", "Name a file."
        )
    if not overwrite:
        raise InputError(f"{path} exists.", "Choose another name, or overwrite it.", "overwrite")
    if not os.access(target, os.W_OK):
        raise InputError(f"{path} is read-only.", "Allow writing to it, or choose another name.")


def _validate_not_files(directories: Iterable[Path]) -> None:
    if file := next((directory for directory in directories if directory.is_file()), None):
        raise InputError(f"{file} is a file.", "Name a directory.")


def _to_relative_path(name: str) -> PurePath:
    path = PurePath(name)
    if path.anchor or ".." in path.parts:
        raise ValueError(f"{name!r} lies outside its directory: pass it to make_safe_stems.")
    return path


def _copy_permissions(old: Path, new: Path) -> None:
    """Copy the mode and the group, where the file system and the user's rights allow it."""
    with suppress(OSError):
        shutil.copymode(old, new)
        if hasattr(os, "chown"):
            os.chown(new, -1, old.stat().st_gid)


def make_safe_stems(names: Iterable[str], reserved: Iterable[str] = ()) -> list[str]:
    """Return a file stem for each name that is valid on Windows, macOS and Linux.

    A valid name is unchanged. No stem differs only in case from another, or from one in `reserved`.
    """
    used_stems = {stem.casefold() for stem in reserved}
    copy_counts: Counter[str] = Counter()
    stems = []
    for name in names:
        stem = base = _sanitize_stem(name)
        while stem.casefold() in used_stems:
            copy_counts[base.casefold()] += 1
            stem = f"{base}_{copy_counts[base.casefold()] + 1}"
        used_stems.add(stem.casefold())
        stems.append(stem)
    return stems


def _sanitize_stem(name: str) -> str:
    stem = re.sub(r"[^\w.-]+", "_", unicodedata.normalize("NFC", name))
    return _DEVICE_NAME.sub(r"\1_", stem[:_MAX_STEM_CHARACTERS].strip("._") or "specimen")


@contextmanager
def _stage_output(directory: Path) -> Iterator[Path]:
    """Yield a path, not yet created, on the file system of `directory`; remove it afterwards.

    It lies under the nearest ancestor that exists, so that a failure leaves no empty `directory`.
    """
    parent = next((path for path in (directory, *directory.parents) if path.exists()), directory)
    _remove_abandoned_staging(parent)
    staging = parent / f".gyropt-{_HOST_TAG}{secrets.token_hex(4)}.part"
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, staging, ignore_errors=True)
        staging.mkdir()
        with suppress(OSError):  # without lock support, no other run can take the lock either
            stack.enter_context(_hold_lock(staging))
            (staging / "locked").touch()
        yield staging / "output"


def _remove_abandoned_staging(directory: Path) -> None:
    for path in directory.glob(".gyropt-*.part"):
        if not (name := _STAGING_NAME.fullmatch(path.name)) or path.is_symlink():
            continue
        with suppress(OSError):  # locked by a live run, or not this user's to remove
            is_expired = time.time() - path.stat().st_mtime > _MAX_WRITE_S
            # The marker tells a lock that was released from one that is about to be taken.
            was_locked_here = name["host_tag"] == _HOST_TAG and (path / "locked").exists()
            if is_expired or (was_locked_here and sys.platform != "win32"):
                with _hold_lock(path):
                    (shutil.rmtree if path.is_dir() else os.unlink)(path)


@contextmanager
def _hold_lock(path: Path) -> Iterator[None]:
    """Hold an exclusive lock on `path`, or raise OSError. Windows cannot lock a directory."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
