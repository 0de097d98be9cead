"""Counting and printing CTF events, against babeltrace2."""

import os
import shutil
from pathlib import Path

from measure import (
    ASSAY,
    DATA,
    ROOT,
    SCALE,
    Command,
    compare,
    measure,
    printing_floor,
    reading_floor,
    run,
)

EVENTS = 4_000_000 * SCALE
WORKLOADS = ROOT / "tests/workloads"


def user_trace() -> Path:
    trace, program = DATA / "ust-trace", DATA / "ust_events"
    if not trace.exists():
        source = WORKLOADS / "ust_events.c"
        run("gcc", "-O2", "-g", "-pthread", source, "-o", program, "-llttng-ust")
        unfinished = trace.with_suffix(".tmp")
        shutil.rmtree(unfinished, ignore_errors=True)
        run(ROOT / "tools/lttng-record", unfinished, program, str(EVENTS // 4))
        unfinished.rename(trace)
    return trace


def kernel_trace() -> Path:
    trace, program = DATA / "kernel-trace", DATA / "known_calls"
    if not trace.exists():
        run("gcc", "-O2", "-D_GNU_SOURCE", WORKLOADS / "known_calls.c", "-o", program)
        calls = str(EVENTS // 2)
        run(ASSAY, "trace", "--max-size", "0", "-o", trace, "--", program, calls, "0", "10")
    return trace


def against_babeltrace(work: str, ours: Command, peer_flags: list[str], target: float) -> None:
    trace = Path(ours[-1])
    command: Command = [ASSAY, *ours]
    floor = printing_floor(command, trace) if ours[0] == "dump" else reading_floor(trace)
    name = " ".join(["babeltrace2", *peer_flags])
    peer: Command = ["babeltrace2", *peer_flags, trace]
    compare(work, measure(command), name, measure(peer, runs=3), target, floor)


def read_trace(name: str, trace: Path) -> None:
    against_babeltrace(f"info, {name}", ["info", trace], ["-o", "dummy"], 30)
    against_babeltrace(f"dump, {name}", ["dump", trace], [], 15)


def main() -> None:
    trace = user_trace()
    name = f"{EVENTS:,} LTTng-UST events"
    read_trace(name, trace)
    flag = "--debug-info"
    against_babeltrace(f"dump {flag}, {name}", ["dump", flag, trace], [flag], 10)
    if os.geteuid() == 0:
        read_trace(f"{EVENTS:,} kernel events", kernel_trace())
    else:
        print("| a kernel trace | not measured: making it needs root | | | |")
