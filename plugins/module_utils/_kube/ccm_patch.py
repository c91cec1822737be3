"""Changing a CCM workload's flags, variables and image by name, and taking the change back if it does not roll out."""

from __future__ import annotations

import copy
from dataclasses import dataclass, field
from urllib.parse import quote

from .._model.errors import IdentityError, ModuleRefusedError
from .._model.flags import effective_flags, merge_flags
from .client import Kube, Object
from .gate import is_ready
from .redaction import REDACTED, is_secret, redact_words
from .waiting import retrying, wait_for

# A CCM has no readiness probe, so one that is about to exit counts as available until it does.
_STEADY_POLLS = 10
_HOPELESS = ("CrashLoopBackOff", "CreateContainerConfigError", "ErrImageNeverPull", "InvalidImageName")
_PATCHED_FIELDS = ("image", "command", "args", "env")


@dataclass(frozen=True)
class Workload:
    kind: str
    namespace: str
    name: str
    container: str

    @property
    def path(self) -> str:
        return f"/apis/apps/v1/namespaces/{quote(self.namespace)}/{self.kind.lower()}s/{quote(self.name)}"

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}"


@dataclass(frozen=True)
class Change:
    """Flags without their dashes, and variables, by name. None removes one."""

    args: dict[str, str | None] = field(default_factory=dict)
    env: dict[str, str | None] = field(default_factory=dict)
    image: str | None = None


class RolledBackError(IdentityError):
    """The change did not roll out, and the old spec is back."""


def _container(raw: Object, workload: Workload) -> Object:
    for container in raw["spec"]["template"]["spec"]["containers"]:
        if container["name"] == workload.container:
            found: Object = container
            return found
    raise ModuleRefusedError(f"{workload} has no container {workload.container}.")


def _literal(value: str) -> str:
    """Kubernetes expands $(NAME) and $$ in flags and variables."""
    return value.replace("$", "$$")


def _merged_env(entries: list[Object], wanted: dict[str, str | None]) -> list[Object]:
    fresh = {name: {"name": name, "value": _literal(value)} for name, value in wanted.items() if value is not None}
    merged = []
    for entry in entries:
        if entry["name"] not in wanted:
            merged.append(entry)
        elif entry["name"] in fresh:
            merged.append(fresh.pop(entry["name"]))
    return merged + list(fresh.values())


def changed_container(container: Object, change: Change) -> Object:
    flags = {name: value and _literal(value) for name, value in change.args.items()}
    command, args = merge_flags(container.get("command", ()), container.get("args", ()), flags)
    env = _merged_env(container.get("env", []), change.env)
    changed = {**container, "image": change.image or container["image"], "command": command, "args": args, "env": env}
    return {name: value for name, value in changed.items() if value != []}


def _refuse_routes_as_side_effect(before: Object, after: Object, change: Change) -> None:
    def variables(container: Object) -> dict[str, str | None]:
        return {entry["name"]: entry.get("value") for entry in container.get("env", ())}

    gains_network = "HCLOUD_NETWORK" in variables(after) and "HCLOUD_NETWORK" not in variables(before)
    decided = (
        "HCLOUD_NETWORK_ROUTES_ENABLED" in variables(after)
        or "configure-cloud-routes" in effective_flags(after.get("command", ()), after.get("args", ()))
        or change.args.get("cluster-cidr")
    )
    if gains_network and not decided:
        raise ModuleRefusedError(
            "HCLOUD_NETWORK also turns the CCM's routes on. Set HCLOUD_NETWORK_ROUTES_ENABLED in the same change."
        )


def _lines(container: Object) -> list[tuple[str, str]]:
    """Each setting, and how a diff may show it."""
    lines = [(container["image"], f"image: {container['image']}")]
    words = [*container.get("command", ()), *container.get("args", ())]
    lines += zip(words, redact_words(words))
    for entry in container.get("env", ()):
        value = entry.get("value", "(from a reference)")
        value = REDACTED if is_secret(entry["name"], value) else value
        lines.append((repr(sorted(entry.items())), f"env: {entry['name']}={value}"))
    return lines


def _diff(workload: Workload, before: Object, after: Object) -> str:
    removed, added = _lines(before), []
    for line in _lines(after):
        if line in removed:
            removed.remove(line)
        else:
            added.append(line)
    body = [f"-{shown}\n" for _, shown in removed] + [f"+{shown}\n" for _, shown in added]
    return f"--- {workload}\n+++ {workload}\n{''.join(body)}"


def _read(kube: Kube, workload: Workload) -> Object:
    raw = kube.find(workload.path) if workload.kind in ("Deployment", "DaemonSet") else None
    if raw is None:
        raise ModuleRefusedError(f"There is no {workload} to patch. Only a Deployment or a DaemonSet can be.")
    return raw


def _write(kube: Kube, workload: Workload, raw: Object, container: Object) -> None:
    containers = copy.deepcopy(raw["spec"]["template"]["spec"]["containers"])
    target = next(each for each in containers if each["name"] == workload.container)
    for name in _PATCHED_FIELDS:
        target.pop(name, None)
    target.update({name: container[name] for name in _PATCHED_FIELDS if name in container})
    version = {"resourceVersion": raw["metadata"]["resourceVersion"]}
    kube.merge_patch(workload.path, {"metadata": version, "spec": {"template": {"spec": {"containers": containers}}}})


def _rollout_obstacle(kube: Kube, workload: Workload, wanted: Object) -> str | None:
    raw = _read(kube, workload)
    if any(_container(raw, workload).get(name) != wanted.get(name) for name in _PATCHED_FIELDS):
        raise ModuleRefusedError(f"Something else changed {workload} during the rollout. It is left as it is now.")
    status = raw.get("status", {})
    if status.get("observedGeneration", 0) < raw["metadata"]["generation"]:
        return "its controller has not seen the change"
    selector = ",".join(f"{key}={value}" for key, value in raw["spec"]["template"]["metadata"]["labels"].items())
    pods = kube.items(f"/api/v1/namespaces/{quote(workload.namespace)}/pods", labelSelector=selector)
    problems = [_pod_problem(pod) for pod in pods if _is_new(pod, wanted)]
    if any(problems):
        return next(filter(None, problems))
    counts: tuple[str, ...]
    if workload.kind == "Deployment":
        desired, counts = raw["spec"].get("replicas", 1), ("replicas", "updatedReplicas", "availableReplicas")
    else:
        desired, counts = status.get("desiredNumberScheduled"), ("updatedNumberScheduled", "numberAvailable")
    return None if all(status.get(count, 0) == desired for count in counts) else "not all of its pods are replaced"


def _is_new(pod: Object, wanted: Object) -> bool:
    """The old pods may be crashing, which is why we are here."""
    return any(
        container["name"] == wanted["name"] and all(container.get(name) == wanted.get(name) for name in _PATCHED_FIELDS)
        for container in pod["spec"]["containers"]
    )


def _pod_problem(pod: Object) -> str | None:
    name = pod["metadata"]["name"]
    if pod["metadata"].get("deletionTimestamp"):
        return None
    for status in pod.get("status", {}).get("containerStatuses", ()):
        reason = status.get("state", {}).get("waiting", {}).get("reason")
        if reason in _HOPELESS and (reason != "CrashLoopBackOff" or status["restartCount"] > 1):
            raise IdentityError(f"Pod {name} is in {reason}.")
    return None if is_ready(pod) else f"pod {name} is not ready"


def patch_ccm(kube: Kube, workload: Workload, change: Change, check_mode: bool = False, seconds: float = 180) -> str:
    """Apply the change, wait for its rollout, and return the diff. An empty one means that nothing had to change."""

    def attempt() -> tuple[Object, Object]:
        raw = _read(kube, workload)
        before = _container(raw, workload)
        after = changed_container(before, change)
        if after != before:
            _refuse_routes_as_side_effect(before, after, change)
            if raw["spec"].get("paused") or raw["spec"].get("updateStrategy", {}).get("type") == "OnDelete":
                raise ModuleRefusedError(f"{workload} does not roll out by itself, so a change could not be verified.")
            if not check_mode:
                _write(kube, workload, raw, after)
        return before, after

    before, after = retrying(attempt)
    if before == after:
        return ""
    if not check_mode:
        try:
            # As stored: the API server drops empty values.
            stored = _container(retrying(lambda: _read(kube, workload)), workload)
            wait_for(lambda: _rollout_obstacle(kube, workload, stored), seconds, _STEADY_POLLS)
        except ModuleRefusedError as error:
            raise IdentityError(str(error)) from None
        except IdentityError as error:
            retrying(lambda: _write(kube, workload, _read(kube, workload), before))
            raise RolledBackError(f"{workload} did not roll out, so its old spec is back. {error}") from None
    return _diff(workload, before, after)
