"""The HTTP server."""

import logging
import secrets
import socket
import threading
from typing import Any, Final

from flask import Flask, Response, abort, request
from werkzeug.exceptions import HTTPException
from werkzeug.serving import make_server

from servers.dashboard.console import Console
from servers.dashboard.znodes import read_sessions, read_znode
from servers.lab.errors import LabError
from servers.lab.ports import HOST

_HEADERS: Final = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_LARGEST_REQUEST: Final = 64 * 1024
_STOP_POLL_S: Final = 0.05


def _make_app(console: Console, token: str) -> Flask:
    app = Flask(__name__)
    app.config.update(TRUSTED_HOSTS=[HOST, "localhost"], MAX_CONTENT_LENGTH=_LARGEST_REQUEST)

    @app.before_request
    def require_token() -> None:
        # No browser adds this header by itself, so another site's page cannot borrow it.
        offered = request.headers.get("Authorization", "").encode()
        allowed = secrets.compare_digest(offered, f"Bearer {token}".encode())
        if request.path.startswith("/api/") and not allowed:
            abort(403, "open the address that `miniservers status` prints")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(HTTPException)
    def report_bad_request(error: HTTPException) -> tuple[dict[str, Any], int]:
        return {"error": error.description}, error.code or 400

    @app.errorhandler(LabError)
    @app.errorhandler(ValueError)
    def report_refusal(error: Exception) -> tuple[dict[str, Any], int]:
        return {"error": str(error)}, 409

    app.get("/", endpoint="page")(lambda: app.send_static_file("index.html"))
    app.get("/api/state")(console.state)

    @app.get("/api/znode")
    def znode() -> dict[str, Any]:
        return read_znode(console.ensemble(), request.args["path"])

    @app.get("/api/sessions")
    def sessions() -> dict[str, Any]:
        return read_sessions(console.ensemble())

    @app.post("/api/sessions/<session_id>/expire")
    def expire_session(session_id: str) -> dict[str, Any]:
        console.ensemble().expire_session(int(session_id, 16))
        return {}

    @app.post("/api/faults/<action>")
    def give_fault(action: str) -> dict[str, Any]:
        try:
            console.act(action, **{"nodes": [], "others": [], **request.get_json()})
        except TypeError as error:
            abort(400, str(error))
        return {}

    @app.post("/api/down")
    def go_down() -> dict[str, Any]:
        console.down_requested.set()
        return {}

    return app


class Dashboard:
    """Serves on loopback from a thread of its own, until `close`."""

    def __init__(self, console: Console, port: int = 0) -> None:
        self.token = secrets.token_urlsafe(12)
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        try:
            listener = socket.create_server((HOST, port))
        except (OSError, OverflowError) as error:
            raise LabError(f"cannot use port {port} for the dashboard: {error}") from None
        with listener:
            self.port: int = listener.getsockname()[1]
            app = _make_app(console, self.token)
            self._server = make_server(HOST, self.port, app, threaded=True, fd=listener.fileno())
        threading.Thread(target=self._server.serve_forever, args=[_STOP_POLL_S]).start()

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}/#{self.token}"

    def close(self) -> None:
        self._server.shutdown()
