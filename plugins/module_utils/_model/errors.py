"""The one exception whose text is meant for the operator."""

from __future__ import annotations


class IdentityError(Exception):
    """Bad input, a refusal or a failed step. The message is a sentence that names the cause and holds no secret."""
