"""The HTTP side of the stand-in: authentication, routing, a request log and injected faults."""

import json
import socket
import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qs, urlsplit

from . import reads, writes
from .errors import ApiError, not_found
from .project import Project
from .records import Record


@dataclass(frozen=True)
class Request:
    method: str
    path: str  # without the leading /v1
    query: reads.Query
    body: Record


@dataclass(frozen=True)
class Fault:
    """What to send in place of the true reply."""

    status: int = 200
    body: Record | bytes = b""
    drop: bool = False  # close the connection with no reply
    hang: bool = False  # say nothing until the API stops
    truncate: bool = False  # close the connection halfway through the body

    @classmethod
    def error(cls, status: int, code: str, message: str = "injected fault") -> Self:
        return cls(status, ApiError(status, code, message).body)


class HetznerApi(ThreadingHTTPServer):
    """Serves a `Project`, or a state file. As a context manager it runs in a thread of its own.

    `before_request` sees each request first. It may change `project`, and may return a `Fault`.
    """

    request_queue_size = 128

    def __init__(self, state: Project | Path, host: str = "127.0.0.1", port: int = 0) -> None:
        self._file = state if isinstance(state, Path) else None
        self._file_version: tuple[int, ...] = ()
        self._lock = threading.Lock()
        self.project = Project.load(state) if isinstance(state, Path) else state
        self.requests: list[Request] = []
        self.before_request: Callable[[Request], Fault | None] = lambda request: None
        self.stopped = threading.Event()
        super().__init__((host, port), _Handler)
        self.endpoint = f"http://{host}:{self.server_address[1]}/v1"

    def server_bind(self) -> None:
        # The base class looks its own name up in DNS, which stalls in a namespace with no route out.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stopped.set()
        self.shutdown()
        self.server_close()

    def inject(self, *faults: Fault | None) -> None:
        """Answer the next requests with these faults, in order; None lets one through."""
        remaining = iter(faults)
        self.before_request = lambda request: next(remaining, None)

    def answer(self, request: Request, authorization: str | None) -> tuple[int, Record] | Fault:
        with self._lock:
            self.requests.append(request)
            self._reload()
            if fault := self.before_request(request):
                return fault
            try:
                if authorization != f"Bearer {self.project.token}":
                    raise ApiError(401, "unauthorized", "unable to authenticate")
                body = _route(self.project, request)
            except ApiError as error:
                return error.status, error.body
            if self._file and request.method != "GET":
                self.project.save(self._file)
            return 201 if request.method == "POST" else 200, body

    def _reload(self) -> None:
        if self._file:
            stat = self._file.stat()
            version = (stat.st_ino, stat.st_mtime_ns, stat.st_size)
            if version != self._file_version:
                self.project, self._file_version = Project.load(self._file), version


def _route(project: Project, request: Request) -> Record:
    match request.method, request.path.strip("/").split("/"):
        case "GET", [kind]:
            return reads.listing(project, kind, request.query)
        case "GET", ["servers", "actions", id]:
            return reads.show(project, "actions", id)
        case "GET", [kind, id]:
            return reads.show(project, kind, id)
        case "POST", ["servers"]:
            return writes.create_server(project, request.body)
        case "POST", ["servers", id, "actions", command]:
            return writes.act_on_server(project, id, command, request.body)
        case "PUT", ["servers", id]:
            return writes.update_server(project, id, request.body)
        case "DELETE", ["servers", id]:
            return writes.delete_server(project, id)
    raise not_found("route")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: HetznerApi

    def _serve(self) -> None:
        url = urlsplit(self.path)
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        request = Request(self.command, url.path.removeprefix("/v1"), parse_qs(url.query), body)
        if not url.path.startswith("/v1/"):
            self._send(404, not_found("route").body)
            return
        answer = self.server.answer(request, self.headers.get("Authorization"))
        if not isinstance(answer, Fault):
            self._send(*answer)
        elif answer.hang or answer.drop:
            self.close_connection = True
            if answer.hang:
                self.server.stopped.wait()
        else:
            self._send(answer.status, answer.body, answer.truncate)

    do_GET = do_POST = do_PUT = do_DELETE = _serve

    def _send(self, status: int, body: Record | bytes, truncate: bool = False) -> None:
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if isinstance(body, bytes) else "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content[: len(content) // 2] if truncate else content)
        self.close_connection |= truncate

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet: `HetznerApi.requests` is the log."""
