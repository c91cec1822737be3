"""What goes wrong between an inventory file and the Hetzner API."""

from ...module_utils._model.errors import IdentityError


class HcloudError(IdentityError):
    """The message names the cause and never holds the token."""
