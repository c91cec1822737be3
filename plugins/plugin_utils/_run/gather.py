"""From what each host's task left in the store to the observations of one audit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...module_utils._kube.client import ApiError, KubeconfigError, NoKubeconfigError
from ...module_utils._kube.observe import observe_cluster
from ...module_utils._model.cluster import ClusterView
from ...module_utils._model.errors import IdentityError
from .._audit.object_files import read_object_files
from .._audit.observations import Observations, ObservedHost
from .._audit.recording import read_recording
from .._audit.settings import Options, agreed_options, check_distinct
from .._repair.access import Access
from .sighting import Sighting

NO_HOSTS = (
    "There is nothing to audit: the inventory has no hosts. Name an inventory with -i; if you did, a warning above "
    "says why it could not be read, such as a rejected token."
)


@dataclass(frozen=True)
class Gathered:
    observations: Observations
    fatal: str | None = None  # The hosts can still be judged, but the run must change nothing and fail.


def checked_options(sightings: Sequence[Sighting]) -> Options:
    if bad := [sighting for sighting in sightings if sighting.bad_input]:
        where = "" if len(bad) == len(sightings) else f"On {bad[0].host.name}: "
        raise IdentityError(f"{where}{bad[0].bad_input}")
    if len({sighting.token_digest for sighting in sightings}) > 1:
        raise IdentityError("nodeanchor_hcloud_token is cluster-wide, but the hosts disagree on it.")
    check_distinct([sighting.host for sighting in sightings])
    return agreed_options({sighting.host.name: sighting.options for sighting in sightings})


def gather(sightings: Sequence[Sighting], others: Sequence[ObservedHost], options: Options, access: Access) -> Gathered:
    """`others` are the inventory's hosts outside this play."""
    if options.replay:
        return Gathered(read_recording(options.replay))
    chosen = [sighting.host for sighting in sightings if sighting.in_inventory]
    cluster: ClusterView | None = None
    error = fatal = None
    try:
        if options.object_files:
            cluster = read_object_files(options.object_files, tuple(options.ccm_env))
        else:
            cluster = observe_cluster(access.kube, tuple(options.ccm_env))
    except NoKubeconfigError as missing:
        error = str(missing)
    except KubeconfigError as unusable:
        error = fatal = str(unusable)
    except ApiError as failure:
        error = str(failure)
        fatal = error if failure.status == 401 else None
    allow = set.intersection(*(set(sighting.host.declared.allow) for sighting in sightings))
    observations = Observations(
        hosts=(*chosen, *others),
        cluster=cluster,
        cluster_error=error,
        wanted_ccm=options.wanted_ccm,
        limited=bool(others),
        allow=tuple(sorted(allow)),
        network_cidrs=() if chosen else sightings[0].host.declared.network_cidrs,
    )
    return Gathered(observations, fatal)
