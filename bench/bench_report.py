"""Reports on a million samples with call chains, against perf report."""

from pathlib import Path

from measure import ASSAY, Command, compare, measure, reading_floor, show
from perf_inputs import call_chain_recording, count_events


def main() -> None:
    recording = call_chain_recording()
    ours: Command = [ASSAY, "report", recording]
    theirs: Command = ["perf", "report", "--stdio", "-i", recording]
    floor = f"{reading_floor(recording)}; kallsyms: {reading_floor(Path('/proc/kallsyms'))}"

    flat: Command = ["--no-children", "-g", "none", "--sort", "dso,sym"]
    work = f"flat report of {count_events(recording):,} samples"
    compare(work, measure(ours + flat), "perf report", measure(theirs + flat), 20, floor)

    graph, perf_graph = measure([*ours, "-g"]), measure(theirs)
    compare("call-graph report", graph, "perf report", perf_graph, 50, floor)
    ratio = perf_graph.peak_mb / graph.peak_mb
    show("call-graph report, memory", f"**{ratio:.1f}x** less", "8x less", ratio >= 8)
