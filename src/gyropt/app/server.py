"""The web server, which listens on the loopback interface only."""

import errno
import secrets
import socket
import sys
import tempfile
import threading
import webbrowser
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from os import PathLike
from pathlib import Path

from gyropt.core import InputError

_LOOPBACK = "127.0.0.1"
_TOKEN_BYTES = 24
_SHUTDOWN_TIMEOUT_S = 10  # for open requests; a busy machine needs seconds to close idle ones


def serve(
    data: Sequence[str | PathLike[str]] = (), *, port: int = 8080, browser: bool = True
) -> None:
    """Serve the page until interrupted.

    Only the URL that is printed, which holds a random token, opens the page. Tests added on the
    page are saved in `gyropt_tests.csv` in the working directory.

    Parameters
    ----------
    data
        Tables of tests, which are read and never changed.
    port
        The port on 127.0.0.1, or 0 for any free one.
    browser
        Whether to open the page in the default browser.

    Raises
    ------
    InputError
        If NiceGUI is not installed, the port is unavailable, or a table cannot be read.
    """
    if not find_spec("nicegui"):
        raise InputError('The page needs NiceGUI. In the checkout, run: pip install ".[app]"')
    with (
        _create_listener(port) as listener,
        tempfile.TemporaryDirectory(prefix="gyropt-") as temporary_directory,
        suppress(KeyboardInterrupt),
    ):
        # These take a second or two to import, which an error should not wait for.
        import uvicorn

        from gyropt.app.page import build_web_app
        from gyropt.app.state import SharedTable
        from gyropt.app.store import TABLE_NAME, TableStore

        store = TableStore(Path.cwd() / TABLE_NAME, list(data))
        token = secrets.token_hex(_TOKEN_BYTES)
        config = uvicorn.Config(
            build_web_app(SharedTable(store), token, Path(temporary_directory)),
            log_level="warning",
            proxy_headers=False,
            ws="wsproto",
            ws_per_message_deflate=False,  # compressing a large message would block the event loop
            workers=1,
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_S,
        )
        url = f"http://{_LOOPBACK}:{listener.getsockname()[1]}/?token={token}"
        print(f"gyropt is at {url}\nPress Ctrl-C to stop.", file=sys.stderr)
        print(f"Tests that you add are kept in {store.path}.", file=sys.stderr)
        if browser:
            _open_browser(url, Path(temporary_directory))
        uvicorn.Server(config).run([listener])


def _open_browser(url: str, private_directory: Path) -> None:
    """Pass the browser a file that redirects: other users can read a process's arguments."""
    redirect = private_directory / "open.html"
    redirect.write_text(f'<meta http-equiv="refresh" content="0; url={url}">', "utf_8")
    threading.Thread(target=webbrowser.open, args=[redirect.as_uri()], daemon=True).start()


def _create_listener(port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise InputError(f"The port must be from 0 to 65535, got {port}.", field="port")
    try:
        return socket.create_server((_LOOPBACK, port))
    except OSError as error:
        cause = "in use" if error.errno == errno.EADDRINUSE else "not allowed"
        fix = "Choose another, or 0 for any free one."
        raise InputError(f"Port {port} is {cause}.", fix, "port") from None
