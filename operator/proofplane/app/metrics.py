"""Prometheus metrics. Labels come from fixed sets, or from names that only an admin can create."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

from proofplane.api.proofrun import ProofRun
from proofplane.api.replay import CausalReplay
from proofplane.api.replay_result import ReplayVerdict
from proofplane.api.result import Verdict
from proofplane.controllers.profile import ProfileController
from proofplane.rules.slots import TOTAL, Rank

disable_created_metrics()  # type: ignore[no-untyped-call]

RUNS = Counter("proofplane_runs", "Runs that ended, by verdict.", ["kind", "verdict"])
RUN_SECONDS = Histogram(
    "proofplane_run_duration_seconds",
    "From the operator taking a run up to its stored receipt.",
    ["kind"],
    buckets=(0.5, 1, 2, 5, 10, 30, 60, 120, 300, 900, 1800, 3600),
)
VOIDED = Counter("proofplane_attempts_voided", "Attempts whose results were discarded.", ["kind"])
RUNNING = Gauge("proofplane_runs_running", "Runs that hold sandboxes.")
WAITING = Gauge("proofplane_runs_waiting", "Runs that wait for a free slot.")
SANDBOXES = Gauge("proofplane_sandboxes", "Sandboxes in use, started ahead of need, and waited for.", ["state"])
POOL = Gauge("proofplane_pool_ready", "Sandboxes that wait in the profile's pool.", ["profile"])
RECONCILE_ERRORS = Counter("proofplane_reconcile_errors", "Reconciles that failed and were retried.", ["kind"])
QUEUE_DEPTH = Gauge("proofplane_queue_depth", "Resources that are being worked on, or retried.", ["kind"])
ISOLATION = Gauge("proofplane_isolation_enforced", "1 if the profile's last probe saw isolation hold.", ["profile"])

for _kind, _verdicts in (("ProofRun", Verdict), ("CausalReplay", ReplayVerdict)):
    for _verdict in _verdicts:
        RUNS.labels(_kind, _verdict)
    RUN_SECONDS.labels(_kind)
    VOIDED.labels(_kind)


def refresh(profiles: ProfileController) -> None:
    slots = profiles.slots
    waiting = [hold for ask, queue in slots.queues.items() if ask.rank != Rank.SPARE for hold in queue]
    RUNNING.set(len({hold.owner for hold in slots.busy if hold.ask.namespace}))
    WAITING.set(len({hold.owner for hold in waiting}))
    SANDBOXES.labels("Busy").set(slots.room.busy[TOTAL])
    SANDBOXES.labels("Spare").set(slots.room.idle[TOTAL])
    SANDBOXES.labels("Waiting").set(sum(hold.ask.size for hold in waiting))
    for gauge, values in ((ISOLATION, profiles.isolator.enforced), (POOL, profiles.pool.ready)):
        gauge.clear()
        for profile, value in values.items():
            gauge.labels(profile).set(value)


def count_run(run: ProofRun | CausalReplay, seconds: float) -> None:
    RUNS.labels(run.kind, run.status.verdict).inc()
    RUN_SECONDS.labels(run.kind).observe(seconds)
    VOIDED.labels(run.kind).inc(sum(attempt.voided is not None for attempt in run.status.attempts))
