"""Runs main() in each bench_NAME.py, or in those named, and prints a Markdown table."""

import importlib
import os
import sys
from pathlib import Path

from measure import DATA


def main() -> None:
    known = sorted(p.stem.removeprefix("bench_") for p in Path(__file__).parent.glob("bench_*.py"))
    names = sys.argv[1:] or known
    if not set(names) <= set(known):
        sys.exit(f"usage: run.py [{' | '.join(known)}]...")
    DATA.mkdir(parents=True, exist_ok=True)
    # perf would otherwise fill ~/.debug with copies of every binary.
    (DATA / "perf-config").write_text(f"[buildid]\n\tdir = {DATA}/perf-cache\n")
    os.environ.update(DEBUGINFOD_URLS="", PERF_CONFIG=str(DATA / "perf-config"))
    os.environ["PERF_BUILDID_DIR"] = str(DATA / "perf-cache")
    os.chdir(DATA)
    print("| Work | Measured | Floor | Target | |\n|---|---|---|---|---|")
    for name in names:
        importlib.import_module(f"bench_{name}").main()


if __name__ == "__main__":
    main()
