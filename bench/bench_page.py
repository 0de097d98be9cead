"""The page for a million samples: its size, and the time until Chromium has drawn it."""

import statistics
import sys
import time
from pathlib import Path

from measure import ASSAY, DATA, ROOT, SCALE, run, show
from perf_inputs import real_workload

sys.path.append(str(ROOT / "tests/browser"))
from browser import Browser  # noqa: E402


def whole_stack_result() -> Path:
    """Whole stacks make a far larger tree than frame pointers do, so this is the harder case."""
    folder = DATA / "whole-stacks"
    if not folder.exists():
        draft = folder.with_suffix(".draft")
        workload = real_workload(7 * SCALE // 2 + 1)
        run(ASSAY, "run", "-f", "-o", draft, "--with", "record -F 25000", *workload)
        draft.rename(folder)
    return folder


def main() -> None:
    page = DATA / "page.html"
    run(ROOT / "tools/node-tools")
    run(ASSAY, "report", whole_stack_result(), "--format", "html", "-o", page)
    browser = Browser()
    times = []
    for _ in range(3):
        started = time.perf_counter()
        browser.open(page)
        times.append(time.perf_counter() - started)
    samples = browser("#tally", "innerText")
    browser.close()
    megabytes, seconds = page.stat().st_size / 1e6, statistics.median(times)
    show(f"page of {samples}", f"**{megabytes:.1f} MB**", "under 10 MB", megabytes < 10)
    show("page, until drawn", f"**{seconds:.2f} s**", "under 2 s", seconds < 2)
