"""A repair's way to the Kubernetes and Hetzner APIs. Neither is contacted before it is needed."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from ...module_utils._kube.client import Kube
from ...module_utils._model.errors import IdentityError
from .._audit.settings import Options
from .._hcloud.api import HcloudApi


class Access:
    def __init__(
        self,
        options: Options,
        server: str | None = None,
        remember_server: Callable[[str], None] = lambda url: None,
        hcloud_token: str | None = None,
    ) -> None:
        self._options = options
        self._server = server
        self._remember_server = remember_server
        self._hcloud_token = hcloud_token

    @cached_property
    def kube(self) -> Kube:
        kubeconfig = self._options.kubeconfig
        return Kube(str(kubeconfig) if kubeconfig else None, self._options.context, self._server)

    def use_server(self, url: str) -> None:
        self._server = url
        self._remember_server(url)
        vars(self).pop("kube", None)

    @cached_property
    def hcloud(self) -> HcloudApi | None:
        """None without a token."""
        endpoint = self._options.hcloud_endpoint or os.environ.get("HCLOUD_ENDPOINT") or None
        token = self._hcloud_token or os.environ.get("HCLOUD_TOKEN")
        if not token and (token_file := os.environ.get("HCLOUD_TOKEN_FILE")):
            try:
                token = Path(token_file).expanduser().read_text("utf-8-sig")
            except (OSError, ValueError) as error:
                raise IdentityError(f"HCLOUD_TOKEN_FILE cannot be read ({type(error).__name__}).") from None
        return HcloudApi(token, endpoint) if token else None
