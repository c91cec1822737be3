"""A stand-in for the Hetzner Cloud API: the part that inventories, the CCM and server creation use."""

from .project import Project
from .service import Fault, HetznerApi, Request

__all__ = ["Fault", "HetznerApi", "Project", "Request"]
