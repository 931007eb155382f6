"""The Models tab, in a real browser."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import joblib
import pytest


@pytest.fixture
def server(start_server):
    """A separate server, because the test stops it."""
    return start_server()


def kill_worker_processes(server):
    with suppress(FileNotFoundError, ProcessLookupError):  # a thread or a process may exit
        for path in Path(f"/proc/{server.process.pid}/task").glob("*/children"):
            for pid in path.read_text().split():
                if b"LokyProcess" in Path(f"/proc/{pid}/cmdline").read_bytes():
                    os.kill(int(pid), signal.SIGKILL)


@pytest.mark.slow
def test_comparison_scores_models_reports_a_dead_worker_and_ends_with_the_server(
    open_window, expect, wait_until, server
):
    window, other = open_window("Models"), open_window("Models")
    window.get_by_role("checkbox", name="snn").click()
    window.get_by_role("radio", name="80:20 split").click()
    window.get_button("Compare").click()
    expect(window.locator(".scores tbody tr")).to_contain_text(["lab-aware", "power-law"])
    expect(window.locator(".scores")).to_contain_text("17 of 83 tests scored")
    expect(window.locator(".parity img")).to_be_visible()
    expect(other.get_by_role("checkbox", name="snn")).to_be_checked()
    expect(other.locator(".scores")).to_have_count(0)
    other.close()

    window.get_by_role("checkbox", name="glwpt").click()
    window.get_by_role("radio", name="Each lab left out").click()
    if Path("/proc").exists() and joblib.cpu_count() > 1:
        error = window.locator(".protocols .error")

        def kill_workers_and_read_error():
            kill_worker_processes(server)  # repeatedly, as joblib replaces one that dies idle
            return error.text_content()

        window.get_button("Compare").click()
        expect(window.locator(".scores")).to_have_count(0)
        assert "worker process died" in wait_until(kill_workers_and_read_error)
        expect(window.locator(".scores")).to_have_count(0)

    # This starts new workers and trains five networks, which far outlasts a round trip.
    window.get_button("Compare").click()
    expect(window.get_button("Stop")).to_be_visible()
    server.stop()
    expect(window.locator("#popup")).to_be_visible()
    expect(window.locator("#app")).to_have_css("pointer-events", "none")
