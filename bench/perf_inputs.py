"""Real programs to record, and the large recording that several benchmarks read."""

import json
from pathlib import Path

from measure import ASSAY, DATA, ROOT, SCALE, Command, run


def real_workload(rounds: int = 1) -> Command:
    """sqlite3 beside g++, about 10 s of CPU time for each round."""
    return ["sh", ROOT / "bench/workloads/sqlite-and-g++.sh", str(rounds)]


def count_events(source: Path) -> int:
    """Leaves out the events that only describe address spaces."""
    info = json.loads(run(ASSAY, "info", "--counts-only", "--format", "json", source))
    return sum(event["count"] for event in info["events"] if "lttng_ust" not in event["name"])


def call_chain_recording() -> Path:
    """At least a million samples with frame-pointer call chains, recorded by perf at 20 kHz."""
    path = DATA / "call-chains.data"
    wanted, rounds = 1_000_000 * SCALE, 1
    while not path.exists():
        draft = path.with_suffix(".draft")
        draft.unlink(missing_ok=True)
        run("perf", "record", "-g", "-F", "20000", "-N", "-o", draft, "--", *real_workload(rounds))
        samples = count_events(draft)
        if samples >= wanted:
            draft.rename(path)
        rounds = int(rounds * 1.3 * wanted / max(samples, 1)) + 1
    return path
