import asyncio
import threading

import pytest

pytest.importorskip("nicegui")

from gyropt.app.jobs import Worker


def test_cancellation_unwinds_the_running_call_and_drops_the_queued_one():
    worker, events = Worker(), []
    has_started, may_continue = threading.Event(), threading.Event()

    def compute_in_steps():
        worker.report_progress(1, 4)
        has_started.set()
        may_continue.wait()
        try:
            worker.report_progress(2, 4)
            events.append("continued")
        finally:
            events.append("unwound")

    async def cancel_calls():
        running = asyncio.create_task(worker.run_in_thread(compute_in_steps))
        queued = asyncio.create_task(worker.run_in_thread(events.append, "queued"))
        await asyncio.to_thread(has_started.wait)
        for task in (running, queued):
            task.cancel()
        await asyncio.wait([running, queued])
        may_continue.set()
        await worker.run_in_thread(events.append, "next")

    asyncio.run(cancel_calls())
    assert events == ["unwound", "next"]
