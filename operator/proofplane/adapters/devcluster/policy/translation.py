"""What NetworkPolicy objects mean for the pods that are on the network now. Pure.

A pod is known by its network interface, never by its address: an address is reused and can be forged.
Whatever is not understood (named ports, IPv6 blocks, new selector operators) allows nothing.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from ipaddress import IPv4Network, ip_network
from typing import Any, Literal

Resource = Mapping[str, Any]
Labels = Mapping[str, str]
Direction = Literal["ingress", "egress"]


@dataclass(frozen=True)
class Pod:
    interface: str
    namespace: str
    labels: Labels
    namespace_labels: Labels


@dataclass(frozen=True)
class Block:
    network: IPv4Network
    excepted: tuple[IPv4Network, ...]


@dataclass(frozen=True)
class Ports:
    protocol: str
    first: int
    last: int


@dataclass(frozen=True)
class Allowance:
    peer: frozenset[str] | Block | None
    """Interfaces, addresses, or anyone."""
    ports: Ports | None


@dataclass(frozen=True)
class Isolation:
    """In this direction, these pods have only the connections that this or another isolation of theirs allows."""

    direction: Direction
    interfaces: frozenset[str]
    allowances: tuple[Allowance, ...]


def translate(policies: Sequence[Resource], pods: Sequence[Pod]) -> list[Isolation]:
    """The policies must come from the API server, which fills in `policyTypes`."""
    isolations = []
    for policy in policies:
        spec, namespace = policy["spec"], policy["metadata"]["namespace"]
        subjects = _select({"podSelector": spec.get("podSelector", {})}, namespace, pods)
        for direction in ("ingress", "egress"):
            if subjects and direction.title() in spec["policyTypes"]:
                allowances = tuple(_allowances(spec, direction, namespace, pods))
                isolations.append(Isolation(direction, subjects, allowances))
    return isolations


def matches(selector: Resource, labels: Labels) -> bool:
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        _holds(expression, labels) for expression in selector.get("matchExpressions", [])
    )


def _holds(expression: Resource, labels: Labels) -> bool:
    present = expression["key"] in labels
    listed = labels.get(expression["key"]) in expression.get("values", [])
    outcomes = {"In": listed, "NotIn": not listed, "Exists": present, "DoesNotExist": not present}
    return outcomes.get(expression["operator"], False)


def _allowances(spec: Resource, direction: Direction, namespace: str, pods: Sequence[Pod]) -> Iterator[Allowance]:
    for rule in spec.get(direction, []):
        peers = rule.get("from" if direction == "ingress" else "to")
        for peer in _peers(peers, namespace, pods) if peers else [None]:
            for ports in _ports(rule["ports"]) if rule.get("ports") else [None]:
                yield Allowance(peer, ports)


def _peers(peers: Sequence[Resource], namespace: str, pods: Sequence[Pod]) -> Iterator[frozenset[str] | Block]:
    for peer in peers:
        if block := peer.get("ipBlock"):
            if isinstance(network := ip_network(block["cidr"], strict=False), IPv4Network):
                yield Block(network, tuple(IPv4Network(cidr, strict=False) for cidr in block.get("except", [])))
        elif interfaces := _select(peer, namespace, pods):
            yield interfaces


def _select(peer: Resource, namespace: str, pods: Sequence[Pod]) -> frozenset[str]:
    namespaces = peer.get("namespaceSelector")
    return frozenset(
        pod.interface
        for pod in pods
        if (pod.namespace == namespace if namespaces is None else matches(namespaces, pod.namespace_labels))
        and matches(peer.get("podSelector", {}), pod.labels)
    )


def _ports(ports: Sequence[Resource]) -> Iterator[Ports]:
    for entry in ports:
        protocol, port = entry.get("protocol", "TCP").lower(), entry.get("port")
        if port is None:
            yield Ports(protocol, 0, 65535)
        elif isinstance(port, int):
            yield Ports(protocol, port, entry.get("endPort", port))
