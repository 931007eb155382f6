from concurrent.futures import CancelledError
from itertools import count
from threading import Event

import pytest

from gyropt.core.progress import (
    cancel_on_event,
    check_cancelled,
    forward_progress,
    listen_to_stages,
    map_in_threads,
    run_concurrently,
    track_progress,
)


def test_listener_receives_stages_only_within_its_context():
    reports = []
    with listen_to_stages(lambda *report: reports.append(report)), forward_progress(None):
        assert list(track_progress("Meshing", "ab", 2)) == ["a", "b"]
    list(track_progress("Writing", "ab", 2))
    assert reports == [("Meshing", 1, 2), ("Meshing", 2, 2)]


def test_thread_map_preserves_order_and_raises_the_first_error():
    assert list(map_in_threads(abs, range(0, -100, -1))) == list(range(100))
    with pytest.raises(ZeroDivisionError):
        list(map_in_threads(lambda divisor: 1 / divisor, [1, 0, None]))


def test_cancellation_ends_an_infinite_thread_map():
    event, outputs = Event(), []
    with cancel_on_event(event), pytest.raises(CancelledError):
        for output in map_in_threads(abs, count()):
            outputs.append(output)
            if output == 2:
                event.set()
    assert outputs == [0, 1, 2]
    check_cancelled()


def test_failure_of_one_concurrent_task_cancels_the_others():
    def spin():
        while True:
            check_cancelled()

    assert run_concurrently([lambda: 1, lambda: 2]) == [1, 2]
    with pytest.raises(ZeroDivisionError):
        run_concurrently([spin, lambda: 1 / 0])
