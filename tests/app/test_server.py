import http.client
import queue
import signal
import socket
import sys
from urllib.parse import urlsplit

import pytest

pytest.importorskip("nicegui")

from gyropt.app import file_transfer
from gyropt.app.middleware import MAX_UPLOAD_MB

TIMEOUT_S = 180  # generous for a loaded machine
WEBSOCKET_ROUTE = "/_nicegui_ws/socket.io/?EIO=4&transport=websocket"
UPGRADE_HEADERS = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "Z3lyb2lkIGxhdHRpY2VzIQ==",
}


def request_route(server, path, headers=None, method="GET"):
    return send_request(server, f"/{server.token}{path}", headers, method)


def send_request(server, path, headers=None, method="GET"):
    connection = http.client.HTTPConnection(urlsplit(server.origin).netloc, timeout=TIMEOUT_S)
    connection.request(method, path, headers=headers or {})
    return connection.getresponse()


def test_same_origin_requests_are_served(server):
    for host in (urlsplit(server.origin).netloc, "localhost:9000"):
        headers = {"Host": host, "Origin": f"http://{host}"}
        page = request_route(server, "/", headers)
        assert page.status == 200
        assert "default-src 'self'" in page.headers["Content-Security-Policy"]
        assert "frame-ancestors 'none'" in page.headers["Content-Security-Policy"]
        assert request_route(server, WEBSOCKET_ROUTE, headers | UPGRADE_HEADERS).status == 101


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "localhost.other.example", "Origin": "http://localhost.other.example"},
        {"Origin": "https://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
def test_cross_site_requests_are_rejected(server, headers):
    assert request_route(server, "/", headers).status == 403
    assert request_route(server, "/_nicegui/client/1/upload/1", headers, "POST").status == 403
    assert request_route(server, WEBSOCKET_ROUTE, headers | UPGRADE_HEADERS).status == 403


def test_printed_url_redirects_to_the_page_without_a_cookie(server):
    response = send_request(server, f"/?token={server.token}")
    assert (response.status, response.headers["Location"]) == (307, f"/{server.token}/")
    assert "Set-Cookie" not in response.headers


@pytest.mark.parametrize("prefix", ["", "/", "/wrong", "/%C3%A9", "/{short}", "/{token}0"])
def test_every_route_requires_the_token(server, prefix):
    prefix = prefix.format(token=server.token, short=server.token[:-1])
    for path, headers, method in [
        ("/", None, "GET"),
        ("/?token=wrong", None, "GET"),
        ("/file/token", None, "GET"),
        ("/_nicegui/client/1/upload/1", None, "POST"),
        (WEBSOCKET_ROUTE, UPGRADE_HEADERS, "GET"),
        (WEBSOCKET_ROUTE.replace("websocket", "polling"), None, "GET"),
    ]:
        response = send_request(server, prefix + path, headers, method)
        assert response.status == 403
        assert server.token not in f"{response.headers}{response.read()}"


def test_new_server_has_its_own_token_creates_no_file_and_exits_cleanly_on_sighup(
    server, start_server, tmp_path, monkeypatch
):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    second = start_server()
    assert request_route(second, "/").status == 200
    assert request_route(second, WEBSOCKET_ROUTE, UPGRADE_HEADERS).status == 101
    assert list(second.directory.iterdir()) == []
    assert send_request(second, f"/{server.token}/").status == 403
    assert list(tmp_path.glob("gyropt-*"))
    second.process.send_signal(signal.SIGHUP)
    second.process.wait()
    second.stop()
    assert list(tmp_path.glob("gyropt-*")) == []


def test_browser_reaches_the_page_with_no_token_in_its_arguments(
    server, browser, expect, tmp_path, monkeypatch
):
    from gyropt.app.server import _open_browser

    arguments = queue.SimpleQueue()
    monkeypatch.setattr("webbrowser.open", arguments.put)
    _open_browser(server.url, tmp_path)
    argument = arguments.get(timeout=TIMEOUT_S)
    assert server.token not in argument
    with browser.new_page() as page:
        page.goto(argument, wait_until="commit")
        expect(page.get_by_role("tab", name="Design")).to_be_visible()


def test_cross_site_navigation_opens_the_page(server):
    link_headers = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}
    assert request_route(server, "/", link_headers).status == 200


def test_upload_over_the_limit_is_rejected_before_it_is_read(server):
    headers = {"Content-Length": str(MAX_UPLOAD_MB * 10**6 + 1)}
    assert request_route(server, "/_nicegui/client/1/upload/1", headers, "POST").status == 413


def test_only_a_registered_file_is_served_and_only_once(server, tmp_path):
    assert request_route(server, "/file/gyropt_tests.csv").status == 404
    (path := tmp_path / "report.html").write_text("<p>")
    token = file_transfer.register_download(path).rpartition("/")[2]
    assert (
        file_transfer.serve_download(token).headers["Content-Disposition"].startswith("attachment")
    )
    assert file_transfer.serve_download(token).status_code == 404


def test_port_in_use_exits_2(gyropt):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = gyropt("app", "--port", listener.getsockname()[1], "--no-browser")
    assert result.code == 2
    assert "in use" in result.err


def test_listener_binds_to_loopback_only():
    from gyropt.app.server import _create_listener

    with _create_listener(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


def test_missing_nicegui_names_the_extra(gyropt, monkeypatch):
    monkeypatch.setitem(sys.modules, "nicegui", None)
    result = gyropt("app", "--no-browser")
    assert result.code == 2
    assert ".[app]" in result.err


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (["--port", "70000"], "--port"),
        (["--port", "0", "--data", "absent.csv"], "absent.csv"),
        (["--port", "0", "--data", "gyropt_tests.csv"], "never changed"),
    ],
)
def test_invalid_options_exit_2(gyropt, arguments, expected_message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = gyropt("app", "--no-browser", *arguments)
    assert result.code == 2
    assert expected_message in result.err
