"""The short form of `make chaos`, without the faults that the node or the Lease takes long to get over."""

import pytest
from chaos import checker, faults
from chaos.trial import Trial

QUICK = (
    "kill_leader",
    "cut_streams",
    "evict_pods",
    "compact_etcd",
    "exhaust_quota",
    "take_git_away",
    "remake_resources",
)


@pytest.mark.own_node
def test_a_mixed_load_under_faults_breaks_no_property(kubectl):
    weights = {name: faults.WEIGHTS[name] for name in QUICK}
    trial = Trial(seed=1, runs=26, faults=len(QUICK), weights=weights, seconds=120, width=13, replicas=1)
    with trial.conducted(kubectl) as facts:
        assert (len(facts["subjects"]), facts["refusals"]) == (26, [])
    assert {prop: found for prop, found in checker.check(facts).items() if found} == {}
    assert {"kill_leader", "compact_etcd"} <= {each["fault"] for each in facts["faults"]}
    assert checker.blind_spots(facts) == []
    assert sum(checker.is_true(each["lives"][-1]) for each in facts["subjects"]) > 13
