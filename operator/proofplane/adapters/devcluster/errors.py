"""How the development cluster fails."""

from proofplane.api.errors import InputError


class ClusterError(InputError):
    """One step of setting up or using the cluster failed."""


class ClusterUnavailableError(InputError):
    """No provider can run a cluster on this machine. The message says what each one needs."""
