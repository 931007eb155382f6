import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from subprocess import PIPE

import pytest

from gyropt.core.files import write_file

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and locks")

# A command that has written half of its output, and finishes when its input closes.
WRITER = """
import select, sys
from gyropt import cli
from gyropt.core import files

def run():
    with files.atomic_write("a.stl") as stream, files.atomic_directory("out") as directory:
        stream.write(b"whole")
        (directory / "b.csv").write_text("whole")
        print(flush=True)
        while not select.select([sys.stdin], [], [], 0.05)[0]:
            pass  # a signal just before a blocking read would not interrupt it

cli.run = run
cli.main()
"""


@contextmanager
def start_writer(directory, hangup_handler=signal.SIG_DFL):
    with subprocess.Popen(
        [sys.executable, "-c", WRITER],
        cwd=directory,
        stdin=PIPE,
        stdout=PIPE,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGHUP, hangup_handler),
    ) as process:
        process.stdout.readline()
        assert len(list(directory.glob(".*.part"))) == 2
        yield process


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


@pytest.mark.parametrize("signal_name", ["SIGTERM", "SIGHUP"])
def test_signal_removes_partial_outputs(tmp_path, signal_name):
    with start_writer(tmp_path) as process:
        process.send_signal(signal.Signals[signal_name])
        process.wait()
    assert list_names(tmp_path) == []


def test_sighup_stays_ignored_under_nohup(tmp_path):
    with start_writer(tmp_path, signal.SIG_IGN) as process:
        process.send_signal(signal.SIGHUP)
    assert list_names(tmp_path) == ["a.stl", "out"]


def test_staging_of_killed_process_is_removed(tmp_path):
    with start_writer(tmp_path) as process:
        process.kill()
    write_file(tmp_path / "c", b"")
    assert list_names(tmp_path) == ["c"]


def test_locked_staging_is_kept_at_any_age(tmp_path):
    with start_writer(tmp_path):
        for path in tmp_path.iterdir():
            os.utime(path, (0, 0))
        write_file(tmp_path / "c", b"")
    assert (tmp_path / "a.stl").read_text() == (tmp_path / "out/b.csv").read_text() == "whole"


def test_staging_of_other_host_is_removed_only_when_expired(tmp_path, monkeypatch):
    with start_writer(tmp_path) as process:
        process.kill()
    monkeypatch.setattr("gyropt.core.files._HOST_TAG", "none")
    expired, recent = tmp_path.iterdir()
    os.utime(expired, (0, 0))
    write_file(tmp_path / "c", b"")
    assert list_names(tmp_path) == [recent.name, "c"]


def test_only_staging_names_are_removed(tmp_path):
    other_names = [".cage.part", "cage.part", ".gyropt-notes.part", ".gyropt-0123456789ab.old"]
    for name in [*other_names, ".gyropt-0123456789ab.part"]:
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (0, 0))
    (link := tmp_path / ".gyropt-ba9876543210.part").symlink_to("cage.part")
    write_file(tmp_path / "c", b"")
    assert list_names(tmp_path) == sorted([*other_names, link.name, "c"])
