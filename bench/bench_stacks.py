"""Unwinding perf's stack copies, and reports by source line."""

from pathlib import Path

from measure import ASSAY, DATA, ROOT, SCALE, Command, compare, measure, reading_floor, run, show
from perf_inputs import call_chain_recording, real_workload


def stack_copy_recording() -> Path:
    """About 50,000 samples with 8 kB of stack each, recorded by perf."""
    path = DATA / "stack-copies.data"
    if not path.exists():
        draft = path.with_suffix(".draft")
        flags = ["--call-graph", "dwarf", "-F", "5000", "-m", "16M", "-N"]
        run("perf", "record", *flags, "-o", draft, "--", *real_workload(SCALE))
        draft.rename(path)
    return path


def folded_stacks() -> None:
    data = stack_copy_recording()
    samply = run(ROOT / "tools/conda-tool", "samply").strip()
    floor = reading_floor(data)
    ours = measure([ASSAY, "report", data, "--format", "folded", "--no-inline"])
    theirs = measure([samply, "import", data, "--save-only", "-o", DATA / "samply.json"])
    compare("folded stacks from stack copies", ours, "samply import", theirs, 3, floor)


def source_lines() -> None:
    report: Command = [ASSAY, "report", call_chain_recording(), "--no-children", "--sort"]
    by_symbol = measure([*report, "sym"]).seconds
    by_line = measure([*report, "srcline"]).seconds
    ratio = by_line / by_symbol
    result = f"**{ratio:.1f}x** as long: {by_line:.3f} s; by symbol {by_symbol:.3f} s"
    show("report by source line", result, "at most 4x", ratio <= 4)


def main() -> None:
    folded_stacks()
    source_lines()
