"""Pointing a host's kubeconfigs at the control plane's new address."""

from __future__ import annotations

import re
import socket
from typing import Any
from urllib.parse import urlsplit

from ..._model.errors import IdentityError
from ..layouts.apply import apply_identity
from ..layouts.request import Request
from ..service import service_states
from ..system import System
from ..transaction import Transaction
from .addresses import addresses_in, replace_address
from .manifests import KUBECONFIGS, values_of

_SERVER = re.compile(r"""(?<![\w./-])server["']?:\s*["']?[^\s"',}]+""")
_CONNECT_SECONDS = 10


def servers(system: System, address: str) -> dict[str, str]:
    """The kubeconfigs that point at this address, each with its URL."""
    found = ((path, url) for path in KUBECONFIGS for url in values_of("server", system.read(path) or ""))
    return {path: url for path, url in found if address in addresses_in(url)}


def rewrite_kubeconfigs(transaction: Transaction, old: str, new: str) -> None:
    for path, url in servers(transaction.system, old).items():
        text = _SERVER.sub(lambda match: replace_address(match.group(), old, new), transaction.system.read(path) or "")
        transaction.write(path, text, shown=(f"server: {url}", f"server: {replace_address(url, old, new)}"))


def repoint(transaction: Transaction, old: str, new: str, unit: str, restart: bool) -> dict[str, Any]:
    """On another host than the one that moved."""
    system = transaction.system
    for url in () if transaction.check_mode else set(servers(system, old).values()):
        if not _accepts(replace_address(url, old, new)) and _accepts(url):
            raise IdentityError(
                f"This host reaches {url} but not {replace_address(url, old, new)}, so its kubeconfigs stay as they "
                "are. Open that way, then run the repair again."
            )
    rewrite_kubeconfigs(transaction, old, new)
    service = service_states(system, unit)[0]
    # An interrupted run may have written the file and not restarted.
    written = [system.path(path).stat().st_mtime for path in servers(system, new)]
    if restart and service.active and (transaction.changed or any(moment > service.started_at for moment in written)):
        try:
            apply_identity(transaction, Request({}, restart="always"))
        except IdentityError as error:
            if service_states(system, unit)[0].started != service.started:
                raise
            # Its own repair needs the new kubeconfig, and restarts it.
            transaction.diff.append(f"no restart of {unit}: {error}\n")
    return {}


def _accepts(url: str) -> bool:
    parts = urlsplit(url)
    try:
        socket.create_connection((parts.hostname, parts.port or 443), _CONNECT_SECONDS).close()
    except OSError:
        return False
    return True
