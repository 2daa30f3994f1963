"""The two HTTP ports: the AdminServer's /commands and Prometheus's /metrics."""

import json
from collections.abc import Callable
from functools import partial
from html import escape
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

import h11

from mini_zk.admin.commands import COMMANDS, run_command
from mini_zk.admin.facts import Facts
from mini_zk.config.settings import Admin
from mini_zk.ports import open_port
from servers.core.host import Host
from servers.core.links import Link, LinkHandler


class _Page(NamedTuple):
    status: HTTPStatus
    content_type: str = "text/plain"
    body: str = ""


# Takes a path and the query's arguments.
_Site = Callable[[str, dict[str, str]], _Page]


def serve_http(host: Host, admin: Admin, facts: Facts) -> None:
    for endpoint, site in ((admin.server, _commands_page), (admin.metrics, _metrics_page)):
        accept = partial(_Exchange, host, admin.idle_timeout_ms, partial(site, facts))
        for listener in open_port(host, endpoint, accept):
            host.log.notice(f"Listening for HTTP on {listener.address}")


def _commands_page(facts: Facts, path: str, arguments: dict[str, str]) -> _Page:
    base = facts.config.admin.command_url.rstrip("/")
    if path.rstrip("/") == base:
        names = [command.names[0] for command in COMMANDS]
        links = "".join(f'<a href="{escape(base)}/{name}">{name}</a>\n<br/>\n' for name in names)
        return _Page(HTTPStatus.OK, "text/html", links)
    if not path.startswith(base + "/"):
        return _Page(HTTPStatus.NOT_FOUND)
    report = run_command(facts, path[len(base) + 1 :], arguments)
    # Health checks grep for Jackson's layout, as in `"error" : null`.
    text = json.dumps(report, indent=2, separators=(",", " : "))
    return _Page(HTTPStatus.OK, "application/json", text)


def _metrics_page(facts: Facts, path: str, arguments: dict[str, str]) -> _Page:
    if path != "/metrics":
        return _Page(HTTPStatus.NOT_FOUND)
    numbers = {key: value for key, value in facts.metrics().items() if not isinstance(value, str)}
    text = "".join(f"# TYPE {key} gauge\n{key} {value}\n" for key, value in numbers.items())
    return _Page(HTTPStatus.OK, "text/plain; version=0.0.4", text)


class _Exchange(LinkHandler):
    """One request and its response, after which the connection closes."""

    def __init__(self, host: Host, timeout_ms: int, site: _Site, link: Link) -> None:
        self._site = site
        self._link = link
        self._http = h11.Connection(h11.SERVER)
        self._timer = host.clock.call_later(timeout_ms, link.abort)

    def on_data(self, data: bytes) -> None:
        self._http.receive_data(data)
        try:
            request = self._http.next_event()
        except h11.RemoteProtocolError as error:
            self._respond(_Page(HTTPStatus(error.error_status_hint)), with_body=False)
            return
        if not isinstance(request, h11.Request):
            return
        if request.method in (b"GET", b"HEAD"):
            path, _, query = request.target.decode("latin-1").partition("?")
            page = self._site(unquote(path), dict(parse_qsl(query)))
        else:
            page = _Page(HTTPStatus.METHOD_NOT_ALLOWED)
        self._respond(page, with_body=request.method != b"HEAD")

    def on_close(self, reason: str) -> None:
        self._timer.cancel()

    def _respond(self, page: _Page, with_body: bool) -> None:
        body = page.body.encode()
        headers = [
            ("Content-Type", page.content_type),
            ("Content-Length", str(len(body))),
            ("X-Content-Type-Options", "nosniff"),
            ("Connection", "close"),
        ]
        response = h11.Response(status_code=page.status, reason=page.status.phrase, headers=headers)
        self._link.send(self._http.send(response) + (body if with_body else b""))
        self._link.close()
