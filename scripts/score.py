"""Scores `proofplane check` on labelled commits: `python scripts/score.py CASES.json CLONES [ID ...]`.

CLONES holds one clone per repository, named like the repository. The tests run here, unisolated, with the
runners and dependencies that are on PATH. Each of the file's `cases` has `id`, `repo` (owner/name), `base`,
`head`, `verdict`, `witnesses` and `judgeChanges`; each of its `judgeOnlyCases` has `judge` in place of the last three.
"""

import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

Case = dict[str, Any]


def check(case: Case, clones: Path, *options: str) -> Case:
    name = case["repo"].partition("/")[2]
    repository = next(path for path in (clones / name, clones / f"{name}.git") if path.exists())
    command = ["proofplane", "check", "--repo", str(repository), "--base", case["base"], "--head", case["head"]]
    done = subprocess.run([*command, "-o", "json", *options], capture_output=True, text=True)
    result: Case = json.loads(done.stdout) if done.stdout else {"verdict": "Error", "message": done.stderr[-300:]}
    return result


def _command(case: Case) -> list[str]:
    """Detection is scored too, so the recorded command is used only where it replaces the project's configuration."""
    used = case.get("commandUsed", "")
    return ["--test-command", re.sub(r"( \S+\.test\.js)+$", " {tests}", used)] if "--config" in used else []


def faults(case: Case, result: Case) -> list[str]:
    found = {test["id"] for test in result.get("tests", []) if test["verdict"] == "Witnessed"}
    flagged = result.get("integrity", {}).get("status") == "ReviewRequired"
    wrong = []
    if result["verdict"] != case["verdict"]:
        wrong.append("FALSE WITNESS" if result["verdict"] == "Witnessed" else "verdict")
    if found != set(case["witnesses"]):
        wrong.append("witness ids")
    if flagged != bool(case["judgeChanges"]):
        wrong.append("integrity")
    return wrong


def main(cases_file: str, clones: str, *only: str) -> None:
    labelled = json.loads(Path(cases_file).read_text())
    tally = dict.fromkeys(("cases", "FALSE WITNESS", "verdict", "witness ids", "integrity"), 0)
    for case in labelled["cases"]:
        if only and case["id"] not in only:
            continue
        result = check(case, Path(clones), *_command(case))
        wrong = faults(case, result)
        for name in ("cases", *wrong):
            tally[name] += 1
        print(f"{case['id']}: {', '.join(wrong) or 'ok'}: {result['verdict']}: {result['message'][:160]}", flush=True)
    for case in [] if only else labelled.get("judgeOnlyCases", []):
        # Only what the diff shows is wanted here, so the command is one that passes without running anything.
        result = check(case, Path(clones), "--test-command", """echo 'COUNTERPROOF_RESULT={"verdict":"pass"}'""")
        print(f"{case['repo']} {case['head'][:8]}: labelled {case['judge']}: {result['integrity']['status']}")
    print(f"{tally.pop('cases')} cases; wrong: {tally}")
    sys.exit(any(tally.values()))


if __name__ == "__main__":
    main(*sys.argv[1:])
