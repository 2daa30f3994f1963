"""Reaching the launcher that holds a data folder."""

import json
import os
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any, Final

from servers.cli.errors import NotUp
from servers.lab.errors import LabError
from servers.lab.ports import HOST

_TIMEOUT: Final = 120.0


def card_path(folder: Path) -> Path:
    return folder / "launcher.json"


def leave_card(folder: Path, port: int, token: str, url: str) -> None:
    """Say how this launcher is reached, to its own user alone."""
    draft = card_path(folder).with_suffix(".tmp")
    draft.touch(0o600)
    draft.write_text(json.dumps({"pid": os.getpid(), "port": port, "token": token, "url": url}))
    draft.replace(card_path(folder))


class Remote:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            self._card = json.loads(card_path(folder).read_text())
            self.pid: int = self._card["pid"]
            os.kill(self.pid, 0)  # The port of a launcher that was killed may be anyone's by now.
        except (FileNotFoundError, ProcessLookupError):
            raise NotUp(folder) from None

    def state(self) -> dict[str, Any]:
        return {"dashboard": self._card["url"], "pid": self.pid, **self._request("GET", "state")}

    def post(self, path: str, body: object) -> None:
        self._request("POST", path, json.dumps(body))

    def _request(self, method: str, path: str, body: str | None = None) -> Any:
        token = self._card["token"]
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        connection = HTTPConnection(HOST, self._card["port"], timeout=_TIMEOUT)
        try:
            connection.request(method, f"/api/{path}", body, headers)
            response = connection.getresponse()
            answer = json.load(response)
        except (ConnectionError, HTTPException, ValueError):
            raise NotUp(self._folder) from None  # The card is that of a launcher that was killed.
        finally:
            connection.close()
        if response.status == 403:
            raise NotUp(self._folder)
        if response.status != 200:
            raise LabError(answer["error"])
        return answer
