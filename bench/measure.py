"""What every benchmark shares: timing a command, and showing it as a ratio to its peer."""

import os
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ASSAY = ROOT / "build/assay"
# Inputs are made once and kept here. BENCH_SCALE=10 makes them ten times as large.
SCALE = int(os.environ.get("BENCH_SCALE", "1"))
DATA = Path(os.environ.get("BENCH_DATA", ROOT / "build/bench-data")) / f"x{SCALE}"

Command = list[str | Path]


@dataclass
class Cost:
    seconds: float
    peak_mb: float


def run(*command: str | Path) -> str:
    """Runs a step that is not measured, and gives its output."""
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise RuntimeError(f"{command} exited {done.returncode}: {done.stderr[-2000:]}")
    return done.stdout


def measure_once(command: Command) -> Cost:
    # A child of this process would inherit its peak memory; one of time(1) does not.
    with tempfile.NamedTemporaryFile("r") as peak:
        timed: Command = ["/usr/bin/time", "-f", "%M", "-o", peak.name, *command]
        started = time.perf_counter()
        done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        seconds = time.perf_counter() - started
        if done.returncode:
            raise RuntimeError(f"{command} exited {done.returncode}: {done.stderr[-2000:]!r}")
        return Cost(seconds, int(peak.read()) / 1024)


def measure(command: Command, runs: int = 5, budget_seconds: float = 8) -> Cost:
    """The median of up to `runs` runs, with output discarded. A slow command gets fewer."""
    costs = [measure_once(command)]
    while len(costs) < runs and sum(cost.seconds for cost in costs) < budget_seconds:
        costs.append(measure_once(command))
    return Cost(statistics.median(c.seconds for c in costs), max(c.peak_mb for c in costs))


def reading_floor(*inputs: Path) -> str:
    """The time that cat takes over these files and folders. It also fills the page cache."""
    files = [file for path in inputs for file in [path, *path.rglob("*")] if file.is_file()]
    return f"reading {measure(['cat', *files]).seconds:.3f} s"


def writing_floor(size: int, destination: Path = Path(os.devnull)) -> str:
    """The time that dd takes to write as many zeroes."""
    command: Command = ["dd", "if=/dev/zero", f"of={destination}", "bs=256K", f"count={size}B"]
    times = []
    for _ in range(3):
        times.append(measure_once(command).seconds)
        if destination.is_file():
            destination.unlink()
    return f"writing {size / 1e6:,.0f} MB {statistics.median(times):.3f} s"


def printing_floor(command: Command, source: Path) -> str:
    size = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as printer:
        while printer.stdout and (block := printer.stdout.read(1 << 20)):
            size += len(block)
    return f"{reading_floor(source)}; {writing_floor(size)}"


def show(work: str, result: str, target: str, met: bool, floor: str = "") -> None:
    print(f"| {work} | {result} | {floor} | {target} | {'met' if met else 'MISSED'} |", flush=True)


def compare(
    work: str, ours: Cost, peer_name: str, peer: Cost, target: float, floor: str = ""
) -> None:
    ratio = peer.seconds / ours.seconds
    result = (
        f"**{ratio:.1f}x**: {ours.seconds:.3f} s, {ours.peak_mb:.0f} MB; "
        f"{peer_name} {peer.seconds:.3f} s, {peer.peak_mb:.0f} MB"
    )
    show(work, result, f"{target:g}x", ratio >= target, floor)
