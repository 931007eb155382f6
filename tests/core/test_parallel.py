import os
import signal
import subprocess
import sys
from subprocess import PIPE

import numpy as np
import pytest

from gyropt.core import parallel
from gyropt.core.columns import PROPERTIES
from gyropt.core.errors import InputError
from gyropt.core.parallel import Workers
from gyropt.models.registry import make_model
from gyropt.tables.table import load_tests

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
}


@pytest.fixture(scope="module")
def cluster():
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2, threads_per_worker=1, processes=True, **LOOPBACK
    ) as local_cluster:
        yield Workers(scheduler=local_cluster.scheduler_address)


@pytest.fixture(params=["serial", "processes", "cluster"])
def workers(request):
    if request.param == "cluster":
        return request.getfixturevalue("cluster")
    return Workers(jobs=1 if request.param == "serial" else 2)


def test_map_preserves_order_and_reports_progress(workers):
    progress_calls = []
    squares = workers.map(
        lambda x: x * x, [3, 1, 1, 2], lambda *count: progress_calls.append(count)
    )
    assert squares == [9, 1, 1, 4]
    assert progress_calls == [(1, 4), (2, 4), (3, 4), (4, 4)]
    assert workers.map(abs, []) == []


def test_items_are_passed_unchanged(workers):
    items = [(abs, -1), [{"a": (len, "x")}], "text", None]
    assert workers.map(lambda item: item, items) == items


def test_input_error_propagates_from_worker(workers):
    def raise_input_error(item):
        raise InputError(f"Invalid item {item}.")

    with pytest.raises(InputError, match="Invalid item"):
        workers.map(raise_input_error, [1, 2])


def test_worker_crash_raises_and_next_map_succeeds():
    with pytest.raises(InputError, match="died") as error:
        Workers(jobs=2).map(os._exit, [1, 1])
    assert error.value.field == "jobs"
    assert Workers(jobs=2).map(abs, [-1, -2]) == [1, 2]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot block a signal")
def test_sigint_is_blocked_only_in_workers():
    def is_sigint_blocked(_):
        return signal.SIGINT in signal.pthread_sigmask(signal.SIG_BLOCK, [])

    assert Workers(jobs=2).map(is_sigint_blocked, range(4)) == [True] * 4
    assert not is_sigint_blocked(None)


def test_parallel_fits_equal_serial_fits(cluster):
    tests = load_tests()

    def fit_and_predict(name):
        return make_model(name, seed=3).fit(tests, tests[PROPERTIES]).predict(tests)

    names = ["sae", "snn", "power-law"]
    expected = Workers().map(fit_and_predict, names)
    for workers in Workers(jobs=2), cluster:
        np.testing.assert_array_equal(workers.map(fit_and_predict, names), expected)


def test_cluster_uses_every_worker(cluster):
    process_ids = set(cluster.map(lambda _: os.getpid(), range(40)))
    assert len(process_ids) == 2 and os.getpid() not in process_ids


def test_scheduler_version_mismatch_raises(cluster, monkeypatch):
    monkeypatch.setattr(parallel, "__version__", "99")
    monkeypatch.setattr("distributed.Client.run_on_scheduler", lambda *_: "98")
    with pytest.raises(InputError, match=r"98\. Install 99 on the scheduler"):
        cluster.map(abs, [1])


def test_worker_version_mismatch_raises(cluster, monkeypatch):
    for module in ("gyropt", "gyropt.core.parallel"):  # the scheduler runs in this process
        monkeypatch.setattr(f"{module}.__version__", "99")
    with pytest.raises(InputError, match="Install 99 on every worker"):
        cluster.map(abs, [1])


SCHEDULER_WITHOUT_GYROPT = """
import sys
from distributed import LocalCluster
sys.modules["gyropt"] = None
with LocalCluster(n_workers=0, **%r) as cluster:
    print(cluster.scheduler_address, flush=True)
    sys.stdin.read()
"""


def test_scheduler_without_gyropt_raises():
    command = [sys.executable, "-c", SCHEDULER_WITHOUT_GYROPT % LOOPBACK]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, text=True) as scheduler:
        workers = Workers(scheduler=scheduler.stdout.readline().strip())
        with pytest.raises(InputError, match=r"gyropt is missing.* on the scheduler"):
            workers.map(make_model, ["linear"])


def test_cluster_without_workers_times_out(monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr(parallel, "_WORKER_TIMEOUT_S", 0.1)
    with LocalCluster(n_workers=0, **LOOPBACK) as empty, pytest.raises(InputError, match="no work"):
        Workers(scheduler=empty.scheduler_address).map(abs, [1])


def test_connection_error_names_scheduler(monkeypatch):
    def raise_timeout(*args, **kwargs):
        raise OSError("Timed out")

    monkeypatch.setattr("distributed.Client", raise_timeout)
    with pytest.raises(InputError, match="No Dask scheduler answers at somewhere"):
        Workers(scheduler="somewhere").map(abs, [1])


def test_missing_dask_error_names_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match=r"\[cluster\]"):
        Workers(scheduler="somewhere").map(abs, [1])


@pytest.mark.parametrize(
    "options", [{"jobs": 0}, {"jobs": -2}, {"scheduler": " "}, {"jobs": 4, "scheduler": "any"}]
)
def test_invalid_options_raise(options):
    with pytest.raises(InputError, match=r"^(jobs|scheduler)"):
        Workers(**options)
