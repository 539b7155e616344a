"""Isolations as one nftables table, which replaces the last in a single transaction. Pure.

Each pod has a routed link of its own, so all of its traffic crosses the forward or the input hook, after a Service's
address has been translated. Every packet is judged, replies by the connection they answer. So nothing is inherited
from the tracked connections of an earlier pod with the same address, and a new policy also cuts open connections.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from proofplane.adapters.devcluster.policy.translation import Allowance, Block, Direction, Isolation


@dataclass(frozen=True)
class _End:
    interface: str
    address: str
    port: str


_SENDER = _End("iifname", "ip saddr", "sport")
_RECEIVER = _End("oifname", "ip daddr", "dport")
_CLIENT_AND_SERVER = {"original": (_SENDER, _RECEIVER), "reply": (_RECEIVER, _SENDER)}

_TABLE = """\
table inet network_policy
delete table inet network_policy
table inet network_policy {{
  chain admitted {{
    meta nfproto != ipv4 drop
    iifname != {known} drop
    fib saddr . iif oif missing drop
    ct state invalid,untracked drop
  }}
  chain forward {{
    type filter hook forward priority filter; policy drop;
    jump admitted
    oifname != {known} drop
    ct state related meta l4proto icmp accept
    ct direction original jump egress_original
    ct direction original jump ingress_original
    ct direction reply jump egress_reply
    ct direction reply jump ingress_reply
    accept
  }}
  chain input {{
    type filter hook input priority filter; policy drop;
    iifname "lo" accept
    jump admitted
    ip daddr 127.0.0.0/8 drop
    ct direction reply accept
    jump egress_original
    accept
  }}
{chains}
}}
"""


def ruleset(interfaces: Collection[str], isolations: Sequence[Isolation]) -> str:
    """A pod whose interface is not listed has no network at all. The node may reach any other, as probes need."""
    chains = [
        "\n    ".join([f"  chain {direction}_{flow} {{", *_rules(isolations, direction, flow)]) + "\n  }"
        for direction in ("egress", "ingress")
        for flow in _CLIENT_AND_SERVER
    ]
    # A set cannot be empty, and no forwarded packet has the loopback interface.
    return _TABLE.format(known=_names({"lo", *interfaces}), chains="\n".join(chains))


def _rules(isolations: Sequence[Isolation], direction: Direction, flow: str) -> Iterator[str]:
    client, server = _CLIENT_AND_SERVER[flow]
    subject, peer = (client, server) if direction == "egress" else (server, client)
    isolated: set[str] = set()
    for isolation in (isolation for isolation in isolations if isolation.direction == direction):
        isolated |= isolation.interfaces
        for allowance in isolation.allowances:
            conditions = _conditions(allowance, peer, server)
            yield " ".join([subject.interface, _names(isolation.interfaces), *conditions, "return"])
    if isolated:
        yield f"{subject.interface} {_names(isolated)} drop"


def _conditions(allowance: Allowance, peer: _End, server: _End) -> Iterator[str]:
    if isinstance(allowance.peer, Block):
        yield f"{peer.address} {allowance.peer.network}"
        yield from (f"{peer.address} != {network}" for network in allowance.peer.excepted)
    elif allowance.peer is not None:
        yield f"{peer.interface} {_names(allowance.peer)}"
    if ports := allowance.ports:
        span = ports.first if ports.first == ports.last else f"{ports.first}-{ports.last}"
        yield f"{ports.protocol} {server.port} {span}"


def _names(interfaces: Collection[str]) -> str:
    return "{ " + ", ".join(f'"{name}"' for name in sorted(interfaces)) + " }"
