"""Timing of calls and processes, and virtual environments for the peer programs."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

BENCHMARK_DIRECTORY = Path(__file__).parent
PEER_DIRECTORY = BENCHMARK_DIRECTORY / ".peers"
GYROPT = [sys.executable, "-m", "gyropt"]


@dataclass(frozen=True)
class Run:
    """Wall time, peak resident memory, and combined stdout and stderr of one process."""

    seconds: float
    peak_mb: float
    output: str


def time_process(
    command: Sequence[object], repeats: int = 3, env: Mapping[str, str] | None = None
) -> Run:
    """Return the fastest of `repeats` runs of `command`, each in a new temporary directory."""
    return min(
        (_time_single_run(command, env or {}) for _ in range(repeats)), key=lambda run: run.seconds
    )


def time_call(call: Callable[[], object], repeats: int = 3) -> float:
    """Return the wall time in seconds of the fastest of `repeats` calls."""
    durations_s = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        durations_s.append(time.perf_counter() - start)
    return min(durations_s)


def install_peer(name: str, *requirements: str) -> Path:
    """Install `requirements` into the environment `name` once, and return its interpreter."""
    python, marker = PEER_DIRECTORY / name / "bin" / "python", PEER_DIRECTORY / name / "installed"
    if not marker.exists():
        subprocess.run([sys.executable, "-m", "venv", PEER_DIRECTORY / name], check=True)
        # A package that is built from source may call `python`.
        env = os.environ | {"PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}"}
        subprocess.run([python, "-m", "pip", "install", "-q", *requirements], check=True, env=env)
        marker.touch()
    return python


def print_markdown(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a Markdown table."""
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print()


def _time_single_run(command: Sequence[object], env: Mapping[str, str]) -> Run:
    with tempfile.TemporaryDirectory() as directory, tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=directory,
            stdout=output,
            stderr=output,
            env=os.environ | env,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        if status:
            raise RuntimeError(f"{command} failed:\n{output.read()}")
        return Run(seconds, usage.ru_maxrss / 1024, output.read())
