"""`make chaos [SEED=n] [RUNS=n] [FAULTS=n]`: a trial, its check, and the proof that the check can fail."""

import argparse
import json
import sys
from collections import Counter
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from chaos import checker, faults, plants
from chaos.trial import Trial
from support.kube import Kubectl

from proofplane.adapters.devcluster.cluster import up

OUTPUT = Path(__file__).parents[2] / "build/chaos"

say = partial(print, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"seed": 1, "runs": 1000, "faults": 100, "seconds": 1800}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    trial = Trial(**vars(parser.parse_args()), weights=faults.WEIGHTS)
    OUTPUT.mkdir(parents=True, exist_ok=True)
    with trial.conducted(Kubectl(up(say)), say) as facts:
        (OUTPUT / "facts.json").write_text(json.dumps(facts))
        (OUTPUT / "sample.json").write_text(json.dumps(plants.excerpt(facts)) + "\n")
        complaints = [*_shortfalls(trial, facts), *_violations(facts), *_missed_plants(facts)]
    sys.exit("\n".join(complaints) or 0)


def _shortfalls(trial, facts):
    runs, hits = len(facts["subjects"]), facts["faults"]
    lives = [(each["kind"], life) for each in facts["subjects"] for life in each["lives"]]
    say(f"\nSeed {trial.seed}: {runs} runs, {len(lives) - runs} made again, {len(hits)} faults, {facts['seconds']} s")
    _tally(each["fault"] for each in hits)
    _tally(f"{kind}, {life['case']}: {_outcome(life)}" for kind, life in lives)
    yield from facts["refusals"]
    if runs < trial.runs or len(hits) < trial.faults:
        yield f"only {runs} of {trial.runs} runs began, and {len(hits)} of {trial.faults} faults hit"
    yield from checker.shortfalls(facts)
    yield from (f"the audit log lacks, of {each}" for each in checker.blind_spots(facts))


def _outcome(life):
    if not (status := life["status"]):
        return "deleted"
    return life["truth"] if checker.is_true(life) else f"{status['verdict']} ({status['reason']})"


def _tally(items):
    say(*(f"{count:5} {item}" for item, count in sorted(Counter(items).items())), "", sep="\n")


def _violations(facts):
    for prop, found in checker.check(facts).items():
        say(f"{len(found):5} violations: {prop}")
        yield from (f"{prop}: {each}" for each in found)


def _missed_plants(facts):
    sample = plants.excerpt(facts)
    missed = [plant for plant in plants.PLANTS if not plants.is_caught(sample, plant)]
    say(f"{len(plants.PLANTS) - len(missed)} of {len(plants.PLANTS)} planted violations caught")
    yield from (f"the checker missed: {edit.__name__}" for *_, edit in missed)


if __name__ == "__main__":
    main()
