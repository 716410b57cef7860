"""The objects that `config.applied` carries."""

from typing import get_args

from streams.events.manifests import kueue
from streams.events.manifests.meta import Namespace
from streams.events.manifests.pool import ResourcePool
from streams.events.manifests.settings import Settings

Manifest = (
    Settings
    | ResourcePool
    | Namespace
    | kueue.ResourceFlavor
    | kueue.ClusterQueue
    | kueue.Cohort
    | kueue.LocalQueue
    | kueue.WorkloadPriorityClass
    | kueue.AdmissionCheck
    | kueue.Topology
    | kueue.ProvisioningRequestConfig
    | kueue.MultiKueueConfig
    | kueue.MultiKueueCluster
)
KINDS: tuple[str, ...] = tuple(manifest.__name__ for manifest in get_args(Manifest))
