"""Access control: serve only the page of the user who started the server.

Other users of the machine can reach a loopback port, so every route lies under a random token.
The token is a path prefix and not a cookie, since browsers send cookies to every port of a host.

A request that another site makes from the user's browser is also recognised by its Origin, by
Sec-Fetch-Site or, if that site has pointed its own name at this machine, by its Host.
"""

import re
from secrets import compare_digest

from starlette.datastructures import Headers, MutableHeaders, QueryParams
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MAX_UPLOAD_MB = 100
_MAX_BODY_BYTES = MAX_UPLOAD_MB * 10**6

# Any port is accepted, since an SSH tunnel may change it.
_LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?", re.IGNORECASE)
_SECURITY_HEADERS = {
    # Vue compiles its templates in the browser, which requires eval.
    "Content-Security-Policy": "default-src 'self' data: blob:; "
    "script-src 'self' 'unsafe-inline' 'unsafe-eval'; style-src 'self' 'unsafe-inline'; "
    "frame-ancestors 'none'; form-action 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # the page's URL holds the token
}
_FORBIDDEN = "Open the whole URL that gyropt printed, with its token. It changes at each start."


class AccessControlMiddleware:
    """Mount `app` at `/{token}/`, and reject cross-site requests and uploads over the limit."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self.app = RequestBodyLimitMiddleware(app, _MAX_BODY_BYTES)
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_policy(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_SECURITY_HEADERS)
            await send(message)

        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
        elif not (response := self._intercept_request(scope)):
            await self.app({**scope, "root_path": f"/{self._token}"}, receive, send_with_policy)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await response(scope, receive, send_with_policy)

    def _intercept_request(self, scope: Scope) -> Response | None:
        """Return the response to a request that must not reach the app."""
        headers = Headers(scope=scope)
        path_token, slash, route = scope["path"].removeprefix("/").partition("/")
        token = path_token or QueryParams(scope["query_string"]).get("token", "")
        is_authorized = compare_digest(token.encode(), self._token.encode())
        if not (is_authorized and _is_same_origin(headers, is_page=not route)):
            return PlainTextResponse(_FORBIDDEN, 403)
        if not (path_token and slash):
            return RedirectResponse(f"/{self._token}/")
        if int(headers.get("content-length", 0)) > _MAX_BODY_BYTES:
            # Starlette's limit runs the route first, and only replaces its response.
            return PlainTextResponse("Content Too Large", 413)
        return None


def _is_same_origin(headers: Headers, *, is_page: bool) -> bool:
    """Return whether the request comes from the page itself, or is a navigation to it."""
    host = headers.get("host", "")
    is_link_to_page = is_page and headers.get("sec-fetch-dest") == "document"
    return bool(
        _LOOPBACK_HOST.fullmatch(host)
        and headers.get("origin", f"http://{host}") == f"http://{host}"
        and (headers.get("sec-fetch-site", "none") in ("none", "same-origin") or is_link_to_page)
    )
