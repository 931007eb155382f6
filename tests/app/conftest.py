import os
import re
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pytest

TIMEOUT_S = 180  # generous for a loaded machine: no test here measures time
POLL_INTERVAL_S = 0.1
# The headless shell comes first: Chromium also renders its own toolbar, for each page.
BROWSER_NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
BROWSER_ARGUMENTS = [
    "--enable-unsafe-swiftshader",  # WebGL in software, for machines with no GPU
    "--disable-gpu-compositing",  # everything else is faster without the emulated GPU
    "--disable-gpu-rasterization",
]
STARTUP_MESSAGE = re.compile(r"gyropt is at (\S+)/\?token=(\w+)\n.*\n.*are kept in .*\n")


def wait_until(get_value):
    """Poll `get_value` until it returns a true value, and return that."""
    deadline = time.monotonic() + TIMEOUT_S
    while not (value := get_value()):
        assert time.monotonic() < deadline, f"{get_value} was still false after {TIMEOUT_S} s"
        time.sleep(POLL_INTERVAL_S)
    return value


@pytest.fixture(name="wait_until")
def provide_wait_until():
    return wait_until


@dataclass
class Server:
    """A running `gyropt app`. Its stderr goes to `log_path`."""

    process: subprocess.Popen
    directory: Path
    log_path: Path
    origin: str
    token: str

    @property
    def url(self):
        return f"{self.origin}/?token={self.token}"

    @property
    def table_path(self):
        return self.directory / "gyropt_tests.csv"

    def write_table(self, text):
        """Replace the table atomically, so that the server never polls a truncated file."""
        temporary_path = self.table_path.with_suffix(".tmp")
        temporary_path.write_text(text)
        temporary_path.replace(self.table_path)

    def stop(self):
        """Signal the process group, and assert a clean exit with no message on stderr."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGINT)
        exit_code = self.process.wait(TIMEOUT_S)
        log = STARTUP_MESSAGE.sub("", self.log_path.read_text())
        assert (exit_code, log.replace("Waiting for a calculation to end.\n", "")) == (0, "")


class Window:
    """A Playwright page, with the actions that a user takes on it."""

    def __init__(self, page):
        self.page = page

    def __getattr__(self, name):
        return getattr(self.page, name)

    @property
    def candidate_rows(self):
        """The rows of the visible tab's candidates, unless they are stale."""
        return self.locator(".candidates .stack:not([inert]) tbody tr:visible")

    def get_button(self, name, within="body"):
        return self.locator(within).get_by_role("button", name=name)

    def get_input(self, label):
        return self.get_by_label(label, exact=True).locator("visible=true")

    def enter_text(self, label, text):
        self.get_input(label).fill(text)
        self.get_input(label).press("Enter")

    def enter_texts(self, texts_by_label):
        for label, text in texts_by_label.items():
            self.enter_text(label, text)

    def select_option(self, label, option):
        self.locator(".field:visible", has_text=label).locator(".q-select").click()
        self.get_by_role("option", name=option, exact=True).click()

    def open_tab(self, name):
        self.get_by_role("tab", name=name).click()

    def upload_paths(self, zone, *paths):
        self.locator(f".drop-{zone} input").set_input_files(paths)

    def upload_texts(self, zone, texts_by_file_name):
        files = [
            {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
            for name, text in texts_by_file_name.items()
        ]
        self.locator(f".drop-{zone} input").set_input_files(files)

    def download_file(self, button_name):
        with self.expect_download() as download:
            self.get_button(button_name).click()
        return Path(download.value.path())


@pytest.fixture(scope="session")
def start_server(tmp_path_factory):
    """Run `gyropt app` in a new directory, on any free port, after the Python code `setup`."""
    pytest.importorskip("nicegui")
    servers = []

    def start_process(setup=""):
        script = f"{setup}\nfrom gyropt.cli import main\nmain()"
        directory = tmp_path_factory.mktemp("app")
        log_path = tmp_path_factory.mktemp("log") / "stderr.txt"
        with log_path.open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-c", script, "app", "--port", "0", "--no-browser"],
                cwd=directory,
                stderr=log,
                start_new_session=True,
                preexec_fn=partial(_restore_signals, signal.SIGHUP, signal.SIGINT),
            )

        def match_startup_message():
            assert process.poll() is None, log_path.read_text()
            return STARTUP_MESSAGE.match(log_path.read_text())

        origin, token = wait_until(match_startup_message).groups()
        servers.append(Server(process, directory, log_path, origin, token))
        return servers[-1]

    yield start_process
    for server in servers:
        server.stop()


def _restore_signals(*signal_numbers):
    """Undo the inherited SIG_IGN of `nohup`, and of a shell's background job."""
    for signal_number in signal_numbers:
        signal.signal(signal_number, signal.SIG_DFL)


@pytest.fixture(scope="session")
def server(start_server):
    """The server that all modules share. A module that stops it must override this fixture."""
    return start_server()


@pytest.fixture(scope="module")
def browser():
    """Chromium, or a skip. CI sets GYROPT_NEED_BROWSER, which turns the skip into a failure.

    Its scope is the module, because Playwright's event loop conflicts with `asyncio.run`.
    """
    abort_test = pytest.fail if os.environ.get("GYROPT_NEED_BROWSER") else pytest.skip
    path = next(filter(None, map(shutil.which, BROWSER_NAMES)), None)
    if not path:
        abort_test("There is no Chromium on the PATH.")
    try:
        from playwright.sync_api import Error, sync_playwright
    except ImportError:
        abort_test("Playwright is not installed.")
    with sync_playwright() as playwright:
        try:
            chromium = playwright.chromium.launch(
                executable_path=path, args=BROWSER_ARGUMENTS, timeout=1000 * TIMEOUT_S
            )
        except Error as error:
            abort_test(f"Chromium does not start: {error}")
        yield chromium


@pytest.fixture(scope="module")
def expect(browser):
    from playwright.sync_api import expect

    expect.set_options(timeout=1000 * TIMEOUT_S)
    return expect


@pytest.fixture
def open_window(browser, server):
    """Open windows on a server with no table yet. None may log an error or contact another host."""
    # An animation that is rendered in software would take most of a core while a test waits.
    context = browser.new_context(viewport={"width": 1366, "height": 800}, reduced_motion="reduce")
    errors = []
    context.set_default_timeout(1000 * TIMEOUT_S)
    local_prefixes = (server.origin, "data:", "blob:")
    context.on("weberror", lambda event: errors.append(event.error))
    context.on("dialog", lambda dialog: errors.append(dialog))
    context.on("console", lambda message: message.type == "error" and errors.append(message.text))
    context.on(
        "request",
        lambda request: request.url.startswith(local_prefixes) or errors.append(request.url),
    )
    server.table_path.unlink(missing_ok=True)

    def open_page(tab=None):
        window = Window(context.new_page())
        window.goto(server.url)
        if tab:
            window.open_tab(tab)
        return window

    yield open_page
    context.close()
    if server.process.returncode is None:  # a stopped server causes connection errors
        assert errors == []
