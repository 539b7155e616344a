"""The node's addresses and paths, as seen from inside. Its namespaces are its own, so none can clash with the host."""

from importlib.resources import files
from pathlib import Path
from string import Template

from proofplane.adapters.devcluster.home import NAME
from proofplane.adapters.devcluster.images.definitions import PAUSE

ADDRESS = "10.243.0.1"
API_PORT = 6443
API_SERVICE_ADDRESS = "10.96.0.1"
# Short and fixed wherever the cache is: a Unix socket's path has at most 108 bytes.
STATE = Path("/run/node")
TOOLS = Path("/run/tools")

_VALUES = {
    "node_name": NAME,
    "node_address": ADDRESS,
    "api_port": API_PORT,
    "dns_address": "10.96.0.10",
    "pod_network": "10.244.0.0/22",
    "service_network": "10.96.0.0/22",
    "pause_image": PAUSE,
    "state": STATE,
    "tools": TOOLS,
}


def render(template: str, **values: object) -> str:
    """Fill in a template, named by its path in the devcluster package."""
    text = files("proofplane.adapters.devcluster").joinpath(template).read_text()
    return Template(text).substitute(_VALUES, **values)
