"""What recording costs, and how good the stacks are that `assay run` gets with no flags."""

import json
import shutil
import statistics
from pathlib import Path

from measure import ASSAY, DATA, ROOT, SCALE, Command, compare, measure, run, show

WORKLOADS = ROOT / "bench/workloads"
RESULT = DATA / "record-result"
# With 13 of 41 trimmed from each end, the rest bracket the true median 97 times in 100.
PAIRS, TRIMMED = 41, 13


def repeated(times: int, line: str) -> Command:
    return ["sh", "-c", f"for _ in $(seq {times}); do {line}; done"]


def programs() -> dict[str, str]:
    """Shell lines that take a second or two. None of the programs has frame pointers."""
    recursion = DATA / "recursion"
    run("gcc", "-O2", "-fomit-frame-pointer", WORKLOADS / "recursion.c", "-o", recursion)
    return {
        "g++": f"g++ -O2 -S -o /dev/null '{WORKLOADS}/containers.cpp'",
        "sqlite3": f"sqlite3 :memory: <'{WORKLOADS}/orders.sql' >/dev/null",
        "a recursion 20 kB deep": f"'{recursion}' 2000",
    }


def start_and_stop() -> None:
    ours = measure([ASSAY, "record", "-o", "true.data", "--", "true"], runs=21)
    peer = measure(["perf", "record", "-o", "true.data", "--", "true"])
    compare("`record -- true`", ours, "`perf record`", peer, 10)


def stack_quality(name: str, line: str) -> None:
    shutil.rmtree(RESULT, ignore_errors=True)
    run(ASSAY, "run", "-o", RESULT, "--", *repeated(5 * SCALE, line))
    (recording,) = RESULT.glob("*/record/perf.data")
    info = json.loads(run(ASSAY, "info", "--format", "json", recording))
    samples = sum(event["count"] for event in info["events"])
    whole, lost = info["whole_stacks_percent"], info["lost"]
    show(
        f"stacks of {name}",
        f"**{whole:.2f}%** of {samples:,} whole, {lost:,} lost",
        "99%, none lost",
        whole >= 99 and not lost,
    )
    size = sum(path.stat().st_size for path in RESULT.rglob("*") if path.is_file()) / samples
    show(
        f"result for {name}",
        f"**{size:.0f} bytes** a sample, {recording.stat().st_size / samples:.0f} in perf.data",
        "170",
        size <= 170,
    )


def own_seconds(line: str, *wrapper: str | Path) -> float:
    """How long the line takes by its own clock, which leaves out the recorder's start and end."""
    return float(run(*wrapper, "bash", "-c", f"TIMEFORMAT=%3R; {{ time {line}; }} 2>&1"))


def slowdown(name: str, line: str) -> None:
    recorder: Command = [ASSAY, "record", "-g", "-z", "-F", "1000", "-o", "slowdown.data", "--"]
    percents = sorted(
        100 * (own_seconds(line, *recorder) / own_seconds(line) - 1) for _ in range(PAIRS)
    )
    median, low, high = statistics.median(percents), percents[TRIMMED], percents[-1 - TRIMMED]
    show(
        f"slowdown of {name} at 1 kHz",
        f"**{median:.1f}%**; 97% confidence {low:.1f} to {high:.1f}%",
        "3%",
        median <= 3,
    )


def main() -> None:
    start_and_stop()
    for name, line in programs().items():
        stack_quality(name, line)
        slowdown(name, line)
