"""A read-only Hetzner Cloud API client that gives raw records, and gives up in bounded time.

It does not use the `hcloud` package, whose retries cannot be bounded from outside and skip 500 and 503.
"""

import re
import time
from collections.abc import Mapping, Sequence
from functools import partial
from http import HTTPStatus
from typing import Any

from .errors import HcloudError
from .paging import Page, Record, read_all

Filter = str | Sequence[str]

DEFAULT_ENDPOINT = "https://api.hetzner.cloud/v1"
DEFAULT_TIMEOUT = 10.0
# Seconds between attempts. The rate limit refills by one request a second.
PAUSES = (0.5, 1.0, 2.0, 4.0)
# No attempt starts later than this many seconds, or three timeouts, after the first.
PATIENCE = 30.0


class _Transient(HcloudError):
    """Another attempt may succeed."""


class _NotFound(HcloudError):
    """The API itself said `not_found`. A proxy's 404 is not this."""


class HcloudApi:
    def __init__(self, token: str, endpoint: str | None = None, timeout: float = DEFAULT_TIMEOUT) -> None:
        self.token = _checked_token(token)
        self.endpoint = _checked_endpoint(DEFAULT_ENDPOINT if endpoint is None else endpoint)
        self._timeout = timeout
        self._session: Any = None

    def server(self, id: int) -> Record | None:
        """The server's record, or None if the API says that this project has no such server."""
        try:
            record: Record = self._get(f"servers/{id:d}", "server", dict)["server"]
        except _NotFound:
            return None
        return record

    def servers(self, **filters: Filter) -> list[Record]:
        """Every server that matches the API's filters (`name`, `label_selector`, `status`), by ID."""
        return self._list("servers", {name: value for name, value in filters.items() if value})

    def networks(self) -> list[Record]:
        return self._list("networks", {})

    def floating_ips(self) -> list[Record]:
        return self._list("floating_ips", {})

    def _list(self, kind: str, filters: Mapping[str, Filter]) -> list[Record]:
        return read_all(partial(self._page, kind, filters), filtered=bool(filters))

    def _page(self, kind: str, filters: Mapping[str, Filter], number: int, size: int) -> Page:
        body = self._get(kind, kind, list, {**filters, "sort": "id:asc", "page": number, "per_page": size})
        return Page.from_reply(body[kind], (body.get("meta") or {}).get("pagination") or {}, size)

    def _get(self, path: str, key: str, shape: type, query: Mapping[str, object] | None = None) -> Record:
        deadline = time.monotonic() + max(PATIENCE, 3 * self._timeout)
        attempts = 0
        while True:
            attempts += 1
            try:
                body = self._attempt(path, query or {})
                if not isinstance(body.get(key), shape):
                    raise _Transient(f"{self.endpoint} does not answer like the Hetzner API: its reply has no '{key}'")
                return body
            except _Transient as failure:
                if attempts > len(PAUSES) or time.monotonic() + PAUSES[attempts - 1] > deadline:
                    raise HcloudError(f"{failure}. Gave up after {attempts} attempts.") from None
            time.sleep(PAUSES[attempts - 1])

    def _attempt(self, path: str, query: Mapping[str, Any]) -> Record:
        # Imported on first use: it is slow to load, and a warm cache has no need of it.
        try:
            import requests
        except ImportError:
            raise HcloudError("The Python package requests is missing. Install it: pip install requests") from None

        self._session = self._session or requests.Session()
        try:
            reply = self._session.get(
                f"{self.endpoint}/{path}",
                params=query,
                # As `auth`, because a plain header would lose to an entry in ~/.netrc.
                auth=self._authorize,
                timeout=self._timeout,
                allow_redirects=False,
            )
        except requests.Timeout:
            raise self._outage(f"no answer within {self._timeout:g} s") from None
        except requests.RequestException as error:
            raise self._outage(self._quote(_root_cause(error))) from None
        try:
            body = reply.json()
        except ValueError:
            body = None
        body = body if isinstance(body, dict) else {}
        if reply.status_code != HTTPStatus.OK:
            raise self._refusal(path, reply.status_code, body.get("error"))
        return body

    def _authorize(self, request: Any) -> Any:
        request.headers["Authorization"] = f"Bearer {self.token}"
        request.headers["User-Agent"] = "nodeanchor.identity"
        return request

    def _refusal(self, path: str, status: int, error: object) -> HcloudError:
        error = error if isinstance(error, dict) else {}
        code = error.get("code")
        detail = f"HTTP {status}" + (self._quote(f", {code}: {error.get('message')}") if code else "")
        if status == HTTPStatus.TOO_MANY_REQUESTS or code == "rate_limit_exceeded":
            return _Transient(
                f"The Hetzner project's rate limit is used up ({detail}). It refills by one request a second,"
                " and the cloud controller manager shares it"
            )
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            return self._outage(detail)
        if status == HTTPStatus.UNAUTHORIZED:
            return HcloudError(f"The Hetzner API rejected the token as invalid ({detail}).")
        kind = _NotFound if (status, code) == (HTTPStatus.NOT_FOUND, "not_found") else HcloudError
        return kind(f"The Hetzner API at {self.endpoint} refused the request for /{path} ({detail}).")

    def _outage(self, detail: str) -> HcloudError:
        return _Transient(f"The Hetzner API at {self.endpoint} is unavailable ({detail})")

    def _quote(self, text: object) -> str:
        """Someone else's words, as one short line with no token and no control characters."""
        return "".join(c if c.isprintable() else " " for c in str(text).replace(self.token, "***")[:300])


def _root_cause(error: BaseException) -> BaseException:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return error


def _checked_token(text: str) -> str:
    token = text.strip()
    if not token:
        raise HcloudError("The Hetzner API token is empty.")
    if not re.fullmatch(r"[!-~]+", token):
        raise HcloudError(
            "The Hetzner API token is malformed: it holds a space, a line break or a non-ASCII character."
        )
    return token


def _checked_endpoint(text: str) -> str:
    endpoint = text.strip().rstrip("/")
    if not re.match(r"https?://[^/]", endpoint, re.IGNORECASE):
        raise HcloudError(f"The Hetzner API endpoint must be a URL such as {DEFAULT_ENDPOINT}.")
    return endpoint
