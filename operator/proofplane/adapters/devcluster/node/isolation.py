"""Furnishing the node's new namespaces. Nothing done here is visible to the host."""

import ctypes
import os
import socket
from pathlib import Path

from proofplane.adapters.devcluster.home import NAME, Home
from proofplane.adapters.devcluster.node import cgroups, layout
from proofplane.adapters.devcluster.programs import run

_CLONE_NEWCGROUP = 0x02000000
# The kubelet rewrites these machine-wide settings unless it finds its own values there.
_KUBELET_SETTINGS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}


def isolate(home: Home, groups: list[cgroups.Group]) -> None:
    socket.sethostname(NAME)
    run("mount", "--make-rshared", "/")
    _enter_cgroups(groups)
    _mount_folders(home)
    _mask_kernel_settings()
    _configure_network()


def _enter_cgroups(groups: list[cgroups.Group]) -> None:
    for group in groups:
        cgroups.join(Path(group.path))
    if ctypes.CDLL(None, use_errno=True).unshare(_CLONE_NEWCGROUP):
        raise OSError(ctypes.get_errno(), "cannot create a cgroup namespace")
    run("umount", "--recursive", cgroups.ROOT)
    run("mount", "-t", "sysfs", "sysfs", "/sys")
    if groups[0].controllers:
        _mount_cgroups_v1(groups)
    else:
        _mount_cgroups_v2()


def _mount_cgroups_v1(groups: list[cgroups.Group]) -> None:
    run("mount", "-t", "tmpfs", "tmpfs", cgroups.ROOT)
    for group in groups:
        (cgroups.ROOT / group.controllers).mkdir()
        run("mount", "-t", "cgroup", "-o", group.controllers, "cgroup", cgroups.ROOT / group.controllers)
        for alias in set(group.controllers.split(",")) - {group.controllers}:
            (cgroups.ROOT / alias).symlink_to(group.controllers)


def _mount_cgroups_v2() -> None:
    run("mount", "-t", "cgroup2", "cgroup2", cgroups.ROOT)
    # The top group must be empty before it can pass controllers on to the kubelet's.
    (cgroups.ROOT / "system").mkdir()
    cgroups.join(cgroups.ROOT / "system")
    cgroups.delegate(cgroups.ROOT, tuple((cgroups.ROOT / "cgroup.controllers").read_text().split()))


def _mount_folders(home: Home) -> None:
    """Cover the folders whose paths Kubernetes fixes. They are on disk, because tmpfs would count as pods' memory."""
    run("mount", "-t", "tmpfs", "tmpfs", "/run")
    host_var_lib = Path("/run/host-var-lib")
    for source, target in ((home.state, layout.STATE), (home.tools, layout.TOOLS), (Path("/var/lib"), host_var_lib)):
        target.mkdir()
        run("mount", "--rbind", "--make-rprivate", source, target)
    for name in ("lib", "log"):
        (layout.STATE / f"var-{name}").mkdir()
        run("mount", "--bind", "--make-shared", layout.STATE / f"var-{name}", f"/var/{name}")
    # This very program may be installed there, as it is under many CI services.
    for entry in host_var_lib.iterdir():
        if entry.name not in ("cni", "containerd", "kubelet"):
            Path("/var/lib", entry.name).symlink_to(entry)
    os.chdir(layout.STATE)


def _mask_kernel_settings() -> None:
    for name, value in _KUBELET_SETTINGS.items():
        setting = Path("/proc/sys", name)
        if setting.exists():
            mask = Path("/run", setting.name)
            mask.write_text(f"{value}\n")
            run("mount", "--bind", mask, setting)


def _configure_network() -> None:
    """An address for the node, and a default route that leads nowhere but lets Service addresses be translated."""
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    if (no_ipv6 := Path("/proc/sys/net/ipv6/conf/default/disable_ipv6")).exists():
        no_ipv6.write_text("1")
    commands = (
        "link set lo up",
        "link add node0 type bridge",
        f"address add {layout.ADDRESS}/24 dev node0",
        "link set node0 up",
        "route add default dev node0",
    )
    run("ip", "-batch", "-", stdin="\n".join(commands).encode())
