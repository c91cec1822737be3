"""The Kubernetes API as raw JSON. The official client does kubeconfigs and authentication; its models cost too much."""

from __future__ import annotations

import json
import os
from typing import Any, Dict, Iterator, Mapping
from urllib.parse import urlencode

from .._model.errors import IdentityError

Object = Dict[str, Any]

CONNECTION_OPTIONS = {"kubeconfig": {"type": "path"}, "context": {"type": "str"}}
PAGE_SIZE = 500
_CONNECT_SECONDS = 5
_READ_SECONDS = 30


class KubeconfigError(IdentityError):
    """The kubeconfig cannot be used at all."""


class NoKubeconfigError(KubeconfigError):
    """None was named, and the default one does not exist."""


class ApiError(IdentityError):
    """A request failed. `status` is the HTTP status, or None if there was no answer."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def transient(self) -> bool:
        return self.status is None or self.status == 429 or self.status >= 500


def _configuration(kubeconfig: str | None, context: str | None) -> Any:
    try:
        import kubernetes
    except ImportError:
        raise IdentityError(
            "The Python package `kubernetes` is missing. Install it beside Ansible: python3 -m pip install kubernetes"
        ) from None
    named = kubeconfig or os.environ.get("KUBECONFIG")
    paths = named or os.path.expanduser("~/.kube/config")
    configuration = kubernetes.client.Configuration()
    if not any(os.path.exists(os.path.expanduser(path)) for path in paths.split(os.pathsep)):
        if named:
            raise KubeconfigError(f"The kubeconfig {paths} does not exist.")
        if "KUBERNETES_SERVICE_HOST" not in os.environ:
            raise NoKubeconfigError(f"There is no kubeconfig at {paths}. Set nodeanchor_kubeconfig or KUBECONFIG.")
    try:
        if named or os.path.exists(paths):
            kubernetes.config.load_kube_config(paths, context, configuration, persist_config=False)
        else:
            kubernetes.config.load_incluster_config(configuration)
    except (OSError, kubernetes.config.ConfigException) as error:
        raise KubeconfigError(f"The kubeconfig {paths} cannot be used: {error}") from None
    except Exception as error:
        # A parser's message quotes the file, keys and all.
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 1}" if mark else ""
        raise KubeconfigError(f"The kubeconfig {paths} is malformed{where} ({type(error).__name__}).") from None
    configuration.retries = False
    return configuration


class Kube:
    def __init__(self, kubeconfig: str | None = None, context: str | None = None, server: str | None = None) -> None:
        """`server` replaces the kubeconfig's URL."""
        self._configuration = _configuration(kubeconfig, context)
        self.server: str = (server or self._configuration.host).rstrip("/")
        from kubernetes.client.rest import RESTClientObject

        self._pool = RESTClientObject(self._configuration).pool_manager

    def raw(
        self,
        method: str,
        path: str,
        body: object = None,
        headers: Mapping[str, str] | None = None,
        seconds: float = _READ_SECONDS,
    ) -> bytes:
        import urllib3

        sent = {"Accept": "application/json", "Content-Type": "application/json", **(headers or {})}
        sent.update(
            {auth["key"]: auth["value"] for auth in self._configuration.auth_settings().values() if auth["value"]}
        )
        try:
            response = self._pool.request(
                method,
                self.server + path,
                body=None if body is None else json.dumps(body),
                headers=sent,
                timeout=urllib3.Timeout(connect=_CONNECT_SECONDS, read=seconds),
                retries=False,
            )
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise ApiError(f"The API server at {self.server} does not answer: {error.__cause__ or error}") from None
        except ValueError:
            raise KubeconfigError("The kubeconfig's token or server holds characters that HTTP forbids.") from None
        data: bytes = response.data
        if response.status >= 300:
            raise ApiError(f"{method} {path.partition('?')[0]}: {_reason(response.status, data)}", response.status)
        return data

    def request(self, method: str, path: str, body: object = None, headers: Mapping[str, str] | None = None) -> Object:
        try:
            answer: Object = json.loads(self.raw(method, path, body, headers))
        except ValueError:
            raise ApiError(f"{self.server} does not answer like a Kubernetes API server.") from None
        return answer

    def find(self, path: str) -> Object | None:
        try:
            return self.request("GET", path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def items(self, path: str, headers: Mapping[str, str] | None = None, **query: str) -> Iterator[Object]:
        """A collection's objects, read a page at a time."""
        page_query = {**query, "limit": str(PAGE_SIZE)}
        while True:
            page = self.request("GET", f"{path}?{urlencode(page_query)}", headers=headers)
            yield from page.get("items") or ()
            page_query["continue"] = page.get("metadata", {}).get("continue")
            if not page_query["continue"]:
                return

    def merge_patch(self, path: str, patch: Object) -> Object:
        return self.request("PATCH", path, patch, {"Content-Type": "application/merge-patch+json"})

    def delete(self, path: str, uid: str) -> None:
        """Delete that very object, and not a successor with its name."""
        self.request("DELETE", path, {"preconditions": {"uid": uid}})


def _reason(status: int, body: bytes) -> str:
    if status == 401:
        return "the API server rejects the kubeconfig's credentials (401)"
    try:
        return f"{json.loads(body)['message']} ({status})"
    except (ValueError, KeyError, TypeError):
        return f"HTTP {status}"
