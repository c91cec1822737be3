"""What a kubelet's certificates and kubeconfig say. Keys and tokens are never decoded."""

from __future__ import annotations

import base64
import os
import re
from dataclasses import replace

from ..._model.errors import IdentityError
from ..._model.host import Kubelet
from ..certificates import Certificate, parse_certificates, read_certificates
from ..system import System
from .settings import Credentials, find_scalars

_NODE_USER = "system:node:"


def with_credentials(kubelet: Kubelet, system: System, credentials: Credentials) -> Kubelet:
    path = credentials.kubeconfig or ""
    kubeconfig = (system.read(path) if path else None) or ""

    def certificates(key: str, otherwise: str | None) -> list[Certificate]:
        try:
            embedded = [base64.b64decode(each.value).decode() for each in find_scalars(path, kubeconfig, f"{key}-data")]
        except ValueError:
            raise IdentityError(f"{key}-data in {path} is damaged.") from None
        files = [os.path.join(os.path.dirname(path), each.value) for each in find_scalars(path, kubeconfig, key)]
        found = parse_certificates("".join(embedded + [system.read(file) or "" for file in files]), path)
        return found or (read_certificates(system, otherwise) if otherwise else [])

    users = [each.common_name or "" for each in certificates("client-certificate", credentials.client_certificate)]
    names = {user[len(_NODE_USER) :] for user in users if user.startswith(_NODE_USER)}
    servers = {each.value for each in find_scalars(path, kubeconfig, "server")} or {credentials.api_server or ""}
    serving = read_certificates(system, credentials.serving_certificate) if credentials.serving_certificate else []
    return replace(
        kubelet,
        registered_name=names.pop() if len(names) == 1 else None,
        serving_ips=serving[0].ips if serving else (),
        serving_certificate=credentials.serving_certificate if serving else None,
        ca_fingerprints=tuple(each.fingerprint for each in certificates("certificate-authority", credentials.ca)),
        api_server=re.sub(r"//[^/]*@", "//", servers.pop()) or None if len(servers) == 1 else None,
    )
