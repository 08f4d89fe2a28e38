# SPDX-License-Identifier: BSD-3-Clause
"""Adds up the cases in the last `meson test` of some build trees. Fails unless all went well."""
import argparse
import json
import re
import sys
from collections import Counter
from pathlib import Path

CMOCKA_TOTAL = re.compile(r"^\[ +(PASSED|FAILED|SKIPPED) +\] (\d+) test\(s\)", re.MULTILINE)
PYTEST_TOTALS = re.compile(r"^=+ (\d+ \w+.*) in [\d.]+s.* =+$", re.MULTILINE)
PYTEST_OUTCOMES = {"passed": "passed", "failed": "failed", "error": "failed", "errors": "failed",
                   "skipped": "skipped", "xfailed": "skipped"}


def count_cases(result: str, output: str) -> Counter[str]:
    """One of meson's tests is a whole cmocka program or pytest suite, or else a single case."""
    cases: Counter[str] = Counter()
    for outcome, number in CMOCKA_TOTAL.findall(output):
        cases[outcome.lower()] += int(number)
    for totals in PYTEST_TOTALS.findall(output)[-1:]:
        for number, word in re.findall(r"(\d+) (\w+)", totals):
            if word in PYTEST_OUTCOMES:
                cases[PYTEST_OUTCOMES[word]] += int(number)
    outcome = {"OK": "passed", "SKIP": "skipped"}.get(result, "failed")
    if not cases or (outcome == "failed" and not cases["failed"]):
        cases[outcome] += 1
    return cases


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--failed", action="append", default=[], help="another check that failed")
    parser.add_argument("trees", nargs="+", type=Path)
    args = parser.parse_args()

    failures: list[str] = args.failed
    total = Counter(failed=len(failures))
    for tree in args.trees:
        log = tree / "meson-logs/testlog.json"
        tests = list(map(json.loads, log.read_text().splitlines())) if log.exists() else []
        for test in tests or [{"name": "no test ran", "result": "FAIL"}]:
            cases = count_cases(test["result"], test.get("stdout", "") + test.get("stderr", ""))
            total += cases
            if cases["failed"]:
                failures.append(f"{tree.name}: {test['name']}")
    for failure in failures:
        print("Failed:", failure)
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
