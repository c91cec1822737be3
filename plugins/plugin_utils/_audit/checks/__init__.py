"""Every check, by family."""

from __future__ import annotations

from . import access, addresses, ccm, cni, control_plane, interfaces, names, provider, settings
from .registry import Check

FAMILIES: dict[str, tuple[Check, ...]] = {
    (module.__doc__ or "").rstrip("."): tuple(each for each in vars(module).values() if isinstance(each, Check))
    for module in (access, ccm, control_plane, interfaces, addresses, provider, names, settings, cni)
}
CHECKS = tuple(each for family in FAMILIES.values() for each in family)
