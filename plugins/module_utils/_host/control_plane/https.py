"""HTTPS with one of the control plane's client certificates. It uses no proxy, and trusts only the cluster's CA."""

from __future__ import annotations

import contextlib
import http.client
import json
import ssl
from typing import Iterator
from urllib.parse import urlsplit

from ..._model.errors import IdentityError
from ..system import System

TIMEOUT_SECONDS = 10


class NoAnswerError(IdentityError):
    """The server cannot be reached, or answered with an error."""


class Client:
    def __init__(self, system: System, authority: str, certificate: str, key: str) -> None:
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            self._context.load_verify_locations(system.path(authority))
            self._context.load_cert_chain(system.path(certificate), system.path(key))
        except OSError as error:
            raise IdentityError(f"{certificate}, its key or {authority} cannot be used: {error}") from None

    @contextlib.contextmanager
    def open(self, server: str, path: str, body: object = None) -> Iterator[http.client.HTTPResponse]:
        """GET, or with a body POST."""
        netloc = urlsplit(server).netloc
        connection = http.client.HTTPSConnection(netloc, timeout=TIMEOUT_SECONDS, context=self._context)
        with contextlib.closing(connection):
            try:
                connection.request("GET" if body is None else "POST", path, None if body is None else json.dumps(body))
                response = connection.getresponse()
            except (OSError, http.client.HTTPException) as error:
                raise NoAnswerError(f"{server} does not answer ({error})") from None
            if response.status != 200:
                lines = self._rest(server, response).decode("utf-8", "replace").splitlines()
                reason = " ".join(line for line in lines if not line.startswith("[+]"))  # Without checks that pass.
                raise NoAnswerError(f"{server}{path} answers {response.status} {reason[:300]}")
            yield response

    def fetch(self, server: str, path: str, body: object = None) -> bytes:
        with self.open(server, path, body) as response:
            return self._rest(server, response)

    @staticmethod
    def _rest(server: str, response: http.client.HTTPResponse) -> bytes:
        try:
            return response.read()
        except (OSError, http.client.HTTPException) as error:
            raise NoAnswerError(f"{server} broke off its answer ({error})") from None
