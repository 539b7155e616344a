"""NetworkPolicy objects to nftables rules, checked by running connections through the generated chains."""

import json
import random
import re
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any

import pytest

from proofplane.adapters.devcluster.policy import attachments, nftables
from proofplane.adapters.devcluster.policy.enforcer import known_pods
from proofplane.adapters.devcluster.policy.translation import Pod, matches, translate

Json = dict[str, Any]
SPACES = {"red": {"team": "a"}, "blue": {"team": "b"}, "plain": {}}
CONDITION = re.compile(r"([io]ifname) \{ (.*?) \} |(ip [sd]addr) (!= )?(\S+) |(\w+) ([sd]port) (\d+)(?:-(\d+))? ")


def address(pod: Pod) -> str:
    return f"10.244.0.{pod.interface.removeprefix('veth')}"


def passes(ruleset: str, chain: str, packet: Json) -> bool:
    """Read a generated chain as the kernel does: the first rule whose conditions all hold decides."""
    for rule in ruleset.split(f"chain {chain} {{")[1].split("\n  }")[0].strip().splitlines():
        verdict = CONDITION.sub("", rule).strip()
        assert verdict in ("return", "drop")
        if all(holds(condition, packet) for condition in CONDITION.findall(rule)):
            return verdict == "return"
    return True


def holds(condition: tuple[str, ...], packet: Json) -> bool:
    interface, names, end, negated, network, protocol, port, first, last = condition
    if interface:
        return f'"{packet[interface]}"' in names
    if end:
        return (ip_address(packet[end]) in ip_network(network)) != bool(negated)
    return packet["protocol"] == protocol and int(first) <= packet[port] <= int(last or first)


def connects(ruleset: str, client: Pod, server: Pod, protocol: str, port: int) -> bool:
    outcomes = set()
    for flow, sender, receiver, sport, dport in (
        ("original", client, server, 50000, port),
        ("reply", server, client, port, 50000),
    ):
        packet = {"iifname": sender.interface, "ip saddr": address(sender), "sport": sport, "protocol": protocol}
        packet |= {"oifname": receiver.interface, "ip daddr": address(receiver), "dport": dport}
        outcomes.add(all(passes(ruleset, f"{side}_{flow}", packet) for side in ("egress", "ingress")))
    assert len(outcomes) == 1, "a reply must pass exactly when its request does"
    return outcomes.pop()


def permitted(policies: list[Json], side: str, subject: Pod, peer: Pod, protocol: str, port: int) -> bool:
    """The Kubernetes documentation, for one connection."""

    def is_peer(entry: Json) -> bool:
        if block := entry.get("ipBlock"):
            inside = [ip_address(address(peer)) in ip_network(cidr) for cidr in (block["cidr"], *block["except"])]
            return inside[0] and not any(inside[1:])
        in_namespace = peer.namespace == subject.namespace
        if "namespaceSelector" in entry:
            in_namespace = matches(entry["namespaceSelector"], peer.namespace_labels)
        return in_namespace and matches(entry.get("podSelector", {}), peer.labels)

    def is_port(entry: Json) -> bool:
        ports = range(entry["port"], entry.get("endPort", entry["port"]) + 1) if "port" in entry else [port]
        return entry["protocol"].lower() == protocol and port in ports

    specs = [policy["spec"] for policy in policies if policy["metadata"]["namespace"] == subject.namespace]
    specs = [spec for spec in specs if side.title() in spec["policyTypes"]]
    specs = [spec for spec in specs if matches(spec["podSelector"], subject.labels)]
    peers = "to" if side == "egress" else "from"
    return not specs or any(
        (not rule[peers] or any(map(is_peer, rule[peers]))) and (not rule["ports"] or any(map(is_port, rule["ports"])))
        for spec in specs
        for rule in spec[side]
    )


def random_policy(chance: random.Random) -> Json:
    def selector() -> Json:
        expression = {"key": "team", "operator": chance.choice(["In", "NotIn"]), "values": ["a"]}
        return chance.choice([{}, {"matchLabels": {"team": chance.choice("ab")}}, {"matchExpressions": [expression]}])

    def rule(peers: str) -> Json:
        entries = [
            {"podSelector": selector()},
            {"namespaceSelector": selector()},
            {"podSelector": selector(), "namespaceSelector": selector()},
            {"ipBlock": {"cidr": "10.244.0.0/30", "except": chance.choice([[], ["10.244.0.2/31"]])}},
            {"ipBlock": {"cidr": "::/0", "except": []}},
        ]
        ports = [{"protocol": "TCP", "port": 80}, {"protocol": "TCP", "port": 81, "endPort": 90}, {"protocol": "UDP"}]
        return {peers: chance.sample(entries, chance.randrange(3)), "ports": chance.sample(ports, chance.randrange(3))}

    spec = {
        "podSelector": selector(),
        "policyTypes": chance.sample(["Ingress", "Egress"], chance.randint(1, 2)),
        "ingress": [rule("from") for _ in range(chance.randrange(3))],
        "egress": [rule("to") for _ in range(chance.randrange(3))],
    }
    return {"metadata": {"namespace": chance.choice(list(SPACES))}, "spec": spec}


def rules_for(policies: list[Json], pods: list[Pod]) -> str:
    return nftables.ruleset([pod.interface for pod in pods], translate(policies, pods))


def test_random_policies_allow_exactly_the_connections_that_kubernetes_specifies() -> None:
    seen = set()
    for seed in range(60):
        chance = random.Random(seed)
        spaces = chance.choices(list(SPACES), k=5)
        labels = chance.choices(list(SPACES.values()), k=5)
        pods = [Pod(f"veth{n + 1}", spaces[n], labels[n], SPACES[spaces[n]]) for n in range(5)]
        policies = [random_policy(chance) for _ in range(4)]
        ruleset = rules_for(policies, pods)
        for _ in range(40):
            client, server = chance.sample(pods, 2)
            port = chance.choice(["tcp", "udp"]), chance.choice([80, 81, 90, 91])
            leaves = permitted(policies, "egress", client, server, *port)
            arrives = permitted(policies, "ingress", server, client, *port)
            assert connects(ruleset, client, server, *port) == (leaves and arrives), f"seed {seed}"
            seen.add((leaves, arrives))
    assert len(seen) == 4


@pytest.mark.parametrize(
    ("operator", "when_listed", "when_other", "when_absent"),
    [
        ("In", True, False, False),
        ("NotIn", False, True, True),
        ("Exists", True, True, False),
        ("DoesNotExist", False, False, True),
        ("Unheard", False, False, False),
    ],
)
def test_selector_operators(operator: str, when_listed: bool, when_other: bool, when_absent: bool) -> None:
    selector = {"matchExpressions": [{"key": "team", "operator": operator, "values": ["a"]}]}
    assert [matches(selector, labels) for labels in SPACES.values()] == [when_listed, when_other, when_absent]


def test_a_named_port_allows_nothing() -> None:
    pods = [Pod("veth1", "red", {}, {}), Pod("veth2", "red", {}, {})]
    spec = {"podSelector": {}, "policyTypes": ["Ingress"], "ingress": [{"ports": [{"port": "http"}]}]}
    assert not connects(rules_for([{"metadata": {"namespace": "red"}, "spec": spec}], pods), *pods, "tcp", 80)


def test_a_pod_stays_off_the_network_until_it_and_its_namespace_are_known() -> None:
    owners = {"veth1": "known", "veth2": "unseen", "veth3": "in-unseen-namespace"}
    pods = {"known": {"metadata": {"namespace": "red"}}, "in-unseen-namespace": {"metadata": {"namespace": "blue"}}}
    assert known_pods(owners, pods, {"uid": {"metadata": {"name": "red"}}}) == [Pod("veth1", "red", {}, {})]


def test_attachments_name_the_nodes_end_of_the_link_and_skip_a_half_written_record(tmp_path: Path) -> None:
    interfaces = [{"name": "veth1"}, {"name": "eth0", "sandbox": "/run/netns/pod"}]
    record = json.dumps({"cniArgs": [["K8S_POD_UID", "uid"]], "result": {"interfaces": interfaces}})
    (tmp_path / "pods-1-eth0").write_text(record)
    (tmp_path / "pods-2-eth0").write_text(record[:20])
    assert attachments.read(tmp_path) == {"veth1": "uid"}
