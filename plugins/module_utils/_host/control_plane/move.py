"""The steps that move a control plane on its own host. Each works from what it finds, so each can be repeated."""

from __future__ import annotations

import contextlib
import ipaddress
import time
from typing import Any, Sequence

from ..._model.errors import IdentityError
from ..links import observe_network
from ..service import start_service, stop_service
from ..transaction import Transaction
from . import backup
from .addresses import addresses_in, https_url, replace_address
from .etcd import Etcd, Survey
from .https import Client, NoAnswerError
from .issue import Reissue, issue, kubeadm_version, reissues
from .kubeconfigs import repoint, rewrite_kubeconfigs, servers
from .manifests import (
    API_SERVER,
    ETCD,
    KUBECONFIGS,
    KUBELET_CONFIGS,
    KUBERNETES_DIRECTORY,
    MANIFEST_DIRECTORY,
    certificates_of,
    read_manifests,
)
from .processes import stop_components

KUBEADM_FLAGS = "/var/lib/kubelet/kubeadm-flags.env"
RUNBOOK = "docs/readdress.md"
POLL_SECONDS = 0.5
ELECTION_SECONDS = 30
# Not ours to change, but the operator should hear if they hold the old address.
_BYSTANDERS = (
    "/etc/hosts",
    "/root/.kube/config",
    "/home/*/.kube/config",
    f"{KUBERNETES_DIRECTORY}/*.conf",
    f"{KUBERNETES_DIRECTORY}/*.y*ml",
    f"{MANIFEST_DIRECTORY}/[!.]*",
)


def run_step(transaction: Transaction, params: dict[str, Any]) -> dict[str, Any]:
    old, new = (_address(params[name]) for name in ("old", "new"))
    if old == new or old.version != new.version:
        raise IdentityError(f"A control plane cannot move from {old} to {new}: it takes another address of one family.")
    if params["step"] == "repoint":
        return repoint(transaction, str(old), str(new), params["unit"], params["restart"])
    move = Move(transaction, str(old), str(new), params["unit"], params["peers"], params["node_ip_file"])
    if params["step"] == "start":
        move.start(params["wait"])
    else:
        {"save": move.save, "mend": move.mend, "undo": move.undo}[params["step"]]()
    return {"server": move.server, "bystanders": move.bystanders(), "backup": transaction.backup_directory}


def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address:
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        raise IdentityError(f"{text[:80]!r} is not an IP address.") from None


class Move:
    def __init__(
        self,
        transaction: Transaction,
        old: str,
        new: str,
        unit: str = "kubelet.service",
        peers: Sequence[str] = (),
        node_ip_file: str | None = None,
    ) -> None:
        self.transaction, self.system = transaction, transaction.system
        self.old, self.new, self.unit, self.peers = old, new, unit, peers
        self.manifests = read_manifests(self.system)
        if API_SERVER not in self.manifests:
            raise IdentityError(f"{MANIFEST_DIRECTORY} has no {API_SERVER}.yaml, so this is no kubeadm control plane.")
        self.api_server = self.manifests[API_SERVER]
        self.server = https_url(new, int(self.api_server.flags.get("secure-port", 6443)))
        self.held = {address.ip for link in observe_network(self.system).links for address in link.addresses}
        others = (path for path in (*KUBELET_CONFIGS, KUBEADM_FLAGS) if path != node_ip_file)
        self.files = (*(manifest.path for manifest in self.manifests.values()), *others)
        self.etcd = Etcd(self.system, self.manifests[ETCD], peers) if ETCD in self.manifests else None

    def save(self) -> None:
        """Refuse what cannot be safe, then make the backup. Nothing else changes."""
        self._insist_on_means()
        if self.etcd is None:
            backup.save_configuration(self.transaction)
            return
        survey = self._safe_survey(self.etcd)
        # A member that is cut off answers too, with data that is behind.
        source = survey.healthy_others[0] if survey.others else survey.healthy.get(survey.own.id)
        backup.insist_on_room(self.transaction, self.etcd.database if source else self.etcd.data_directory)
        backup.save_configuration(self.transaction)
        if source:
            backup.save_snapshot(self.transaction, self.etcd, source)

    def mend(self) -> None:
        """Stop the control plane, and give its member and its files the new address."""
        edits, due = self._edits(), self._reissues()
        if not (edits or due or servers(self.system, self.old)):
            return
        self._insist_on_means()
        subnet = self.api_server.flag("service-cluster-ip-range")
        # Before anything stops, since kubeadm may fail.
        pairs = [self._pair(reissue, subnet) for reissue in due]
        survey = self._safe_survey(self.etcd) if self.etcd else None
        self._stop()
        if self.etcd and survey and survey.others:
            self._move_member(self.etcd, self.old, self.new)
        elif self.etcd and survey:
            self._prepare_only_member(self.etcd, survey)
        for reissue, (certificate, key) in zip(due, pairs):
            # The key goes first: a certificate that is still the old one makes the next run issue both again.
            self.transaction.write(reissue.files.key, key, 0o600, shown=("(the old key)", "(a new key)"))
            self.transaction.write(reissue.files.path, certificate, shown=reissue.shown)
        rewrite_kubeconfigs(self.transaction, self.old, self.new)
        for path, text in edits.items():
            self.transaction.write(path, text)

    def start(self, seconds: float) -> None:
        """Start the kubelet, and wait until etcd and the API server are well at the new address."""
        if self.transaction.check_mode:
            return
        start_service(self.system, self.unit)
        deadline = time.monotonic() + seconds
        while True:
            obstacle = self._obstacle()
            if obstacle is None:
                return
            if time.monotonic() >= deadline:
                raise IdentityError(f"After {seconds:g} s the control plane is not well at {self.new}: {obstacle}.")
            time.sleep(POLL_SECONDS)

    def undo(self) -> None:
        """Go back, while the host still has the old address. A `start` with the addresses swapped ends it."""
        paths = (*(files.key for files in certificates_of(self.manifests)), *(m.path for m in self.manifests.values()))
        if any(backup.is_saved(self.transaction, path) for path in paths):  # Else it still runs as it did.
            self._stop()
        if self.etcd and self.etcd.survey().others:
            # The quorum may lack only this member. Then `start` corrects its peer URL.
            with contextlib.suppress(NoAnswerError):
                self._move_member(self.etcd, self.new, self.old)
        self.transaction.restore()

    def bystanders(self) -> list[str]:
        ours = {*self.files, *KUBELET_CONFIGS, *KUBECONFIGS}
        paths = (path for pattern in _BYSTANDERS for path in self.system.glob(pattern) if path not in ours)
        return [path for path in paths if self.old in addresses_in(self.system.read(path) or "")]

    def _edits(self) -> dict[str, str]:
        texts = {path: self.system.read(path) or "" for path in self.files}
        edited = {path: replace_address(text, self.old, self.new) for path, text in texts.items()}
        return {path: text for path, text in edited.items() if text != texts[path]}

    def _reissues(self) -> list[Reissue]:
        return reissues(self.system, certificates_of(self.manifests), self.old, self.new, self.old in self.held)

    def _pair(self, reissue: Reissue, service_subnet: str) -> tuple[str, str]:
        if self.transaction.check_mode:
            return "a new certificate", "a new key"
        return issue(self.system, reissue, self.new, service_subnet)

    def _insist_on_means(self) -> None:
        # In check mode the link that will carry it may not be up yet.
        if self.new not in self.held and not self.transaction.check_mode:
            raise IdentityError(f"This host does not have the address {self.new}.")
        if self.etcd is None and self.old in addresses_in(self.api_server.flags.get("etcd-servers", "")):
            raise IdentityError(
                f"The external etcd has a member at {self.old}. Move it with the tool that runs it, and correct "
                f"--etcd-servers on each control plane; then run the repair again. See {RUNBOOK}."
            )
        due = self._reissues()
        missing = sorted({each.files.authority_key for each in due if not self.system.read(each.files.authority_key)})
        if missing:
            raise IdentityError(
                f"No certificate can be issued without {' and '.join(missing)}. Copy the key from another control "
                f"plane, or have your CA issue {', '.join(each.files.path for each in due)} for {self.new} in place "
                f"of {self.old}; then run the repair again. See {RUNBOOK}."
            )
        if due:
            kubeadm_version(self.system)

    def _safe_survey(self, etcd: Etcd) -> Survey:
        """Raises unless etcd can do without this member."""
        survey = etcd.survey()
        if self.peers and not survey.others:
            raise IdentityError(
                f"This host's etcd data knows no other member, but {', '.join(self.peers)} also run etcd. If its disk "
                f"is from before they joined, run `kubeadm reset` and join it again. See {RUNBOOK}."
            )
        if survey.others and len(survey.healthy_others) < survey.quorum:
            remedy = (
                "Join a third control plane first, or remove this member and join it again"
                if survey.voters <= 2
                else "Bring the other members back first; if they are gone, restore a snapshot on one control plane"
            )
            raise IdentityError(
                f"etcd would have no quorum during the move: it needs {survey.quorum} of its {survey.voters} "
                f"members, and {len(survey.healthy_others)} of the others are healthy"
                f"{''.join(f'; {problem}' for problem in survey.problems)}. {remedy}. See {RUNBOOK}."
            )
        for other in survey.others:
            if self.new in other.peer_addresses:
                raise IdentityError(f"etcd still lists {self.new} for {other.name}. Move or remove that member first.")
        return survey

    def _stop(self) -> None:
        """Left running, they would take a minute to follow their manifests, and two would never reread a kubeconfig."""
        self.transaction.diff.append(f"stop {self.unit} and {', '.join(self.manifests)}\n")
        if not self.transaction.check_mode:
            stop_service(self.system, self.unit)
            stop_components(self.system, self.manifests)

    def _prepare_only_member(self, etcd: Etcd, survey: Survey) -> None:
        """Its peer URL can be changed only once it runs again."""
        gave_snapshot = self.transaction.check_mode and survey.own.id in survey.healthy
        if not (gave_snapshot or backup.is_saved(self.transaction, backup.SNAPSHOT)):
            backup.save_data(self.transaction, etcd)
        if self.transaction.check_mode:
            self._set_peer_urls(etcd, survey, "", self.old, self.new)

    def _move_member(self, etcd: Etcd, old: str, new: str) -> None:
        # If this member was the leader, the others may need a moment to elect one.
        deadline = time.monotonic() + ELECTION_SECONDS
        while True:
            try:
                survey = etcd.survey()
                if len(survey.healthy_others) < survey.quorum:
                    raise NoAnswerError(f"etcd has lost its quorum: {'; '.join(survey.problems)}")
                self._set_peer_urls(etcd, survey, survey.healthy_others[0], old, new)
                return
            except NoAnswerError:
                if time.monotonic() >= deadline:
                    raise
            time.sleep(POLL_SECONDS)

    def _set_peer_urls(self, etcd: Etcd, survey: Survey, server: str, old: str, new: str) -> None:
        own = survey.own
        urls = tuple(dict.fromkeys(replace_address(url, old, new) for url in own.peer_urls))
        if urls != own.peer_urls:
            if not self.transaction.check_mode:
                etcd.set_peer_urls(server, own, urls)
            title = f"etcd member {own.name}"
            self.transaction.diff.append(f"--- {title}\n+++ {title}\n-{','.join(own.peer_urls)}\n+{','.join(urls)}\n")

    def _obstacle(self) -> str | None:
        try:
            obstacle = self._etcd_obstacle(self.etcd) if self.etcd else None
            if obstacle is None:
                flags = ("client-ca-file", "kubelet-client-certificate", "kubelet-client-key")
                Client(self.system, *map(self.api_server.flag, flags)).fetch(self.server, "/readyz")
        except NoAnswerError as error:
            return str(error)
        return obstacle

    def _etcd_obstacle(self, etcd: Etcd) -> str | None:
        """A member accepts writes even while its peer URL is stale, so health alone proves too little."""
        survey = etcd.survey()
        own = survey.own
        if own.id not in survey.healthy:
            return f"its etcd member is not healthy ({'; '.join(survey.problems)})"
        if self.old in own.peer_addresses:
            self._set_peer_urls(etcd, survey, survey.healthy[own.id], self.old, self.new)
        if self.old in addresses_in(",".join((*own.peer_urls, *own.client_urls))):
            return f"etcd still lists {own.name} at {self.old}"
        return None
