"""Sums the JUnit reports in a folder, with the reasons for what was skipped."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def main() -> None:
    passed = failed = 0
    skipped: Counter[str] = Counter()
    for report in Path(sys.argv[1]).glob("*.xml"):
        for case in ElementTree.parse(report).iter("testcase"):
            if case.find("failure") is not None or case.find("error") is not None:
                failed += 1
            elif (skip := case.find("skipped")) is not None:
                # GoogleTest puts the file and line before the reason.
                lines = skip.get("message", "").strip().splitlines() or ["no reason given"]
                skipped[lines[-1]] += 1
            else:
                passed += 1
    for reason, count in skipped.most_common():
        print(f"skipped {count}: {reason}")
    print(f"{passed} passed, {failed} failed, {skipped.total()} skipped")


if __name__ == "__main__":
    main()
