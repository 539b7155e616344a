"""The pinned programs that the cluster fetches from conda-forge."""

import asyncio
from collections.abc import Sequence

from proofplane.adapters.devcluster.errors import ClusterError
from proofplane.adapters.devcluster.home import Home
from proofplane.adapters.devcluster.programs import Say

KUBERNETES = "1.34.3"
_CLIENTS = (f"kubernetes-client=={KUBERNETES}", "kubernetes-helm==4.2.0", "cosign==3.0.4")
FOR_KIND = (*_CLIENTS, "kubernetes-kind==0.31.0")
FOR_NODE = (
    *_CLIENTS,
    f"kubernetes-server=={KUBERNETES}",
    f"kubernetes-node=={KUBERNETES}",
    "etcd==3.4.16",
    "runc==1.4.1",
    "cni-plugins==1.3.0",
    "coredns==1.8.4",
)


def install(home: Home, pins: Sequence[str], say: Say) -> None:
    record = home.tools / "pins.txt"
    if record.exists() and record.read_text().split() == list(pins):
        return
    say(f"Downloading from conda-forge: {', '.join(pin.replace('==', ' ') for pin in pins)}")
    record.unlink(missing_ok=True)
    try:
        asyncio.run(_download(home, pins))
    except Exception as error:  # rattler's exceptions share no base class.
        raise ClusterError(f"The tools could not be installed: {error}\nCheck your access to conda-forge.") from error
    home.user_tools.mkdir(exist_ok=True)
    for name in ("kubectl", "helm", "cosign"):
        (home.user_tools / name).unlink(missing_ok=True)
        (home.user_tools / name).symlink_to(home.tools / "bin" / name)
    record.write_text("\n".join(pins))


async def _download(home: Home, pins: Sequence[str]) -> None:
    import rattler  # Slow to import, and absent from the operator's image.

    gateway = rattler.Gateway(cache_dir=home.downloads / "conda-index")
    records = await rattler.solve(["conda-forge"], pins, gateway, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, home.tools, cache_dir=home.downloads / "conda-packages", show_progress=False)
