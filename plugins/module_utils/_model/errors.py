"""Exceptions whose text is meant for the operator."""

from __future__ import annotations


class IdentityError(Exception):
    """Bad input, a refusal or a failed step. The message is a sentence that names the cause and holds no secret."""


class HostLostError(IdentityError):
    """The connection to the host failed."""


class ModuleRefusedError(IdentityError):
    """A module found that its preconditions do not hold."""
