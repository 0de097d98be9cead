"""Awkward recordings, each at full size and at a tenth of it: time should grow in proportion."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from bench_ctf_write import OUTPUT, assay_writer, measure_writing
from measure import ASSAY, DATA, ROOT, Command, Cost, measure, reading_floor, run, show

SHAPES = {
    "processes": (100_000, "short processes"),
    "jit": (1_000_000, "JIT mappings"),
    "deep": (20_000, "descents 1,000 deep"),
}
READERS = ["report --no-children", "report -g", "dump", "convert --to ctf"]
STREAMS, EVENTS = 256, 40_000_000


@contextmanager
def recording_of(shape: str, count: int) -> Iterator[Path]:
    """A JIT's names must be in /tmp to be found, and are there only for as long as this lasts."""
    path, program = DATA / f"{shape}-{count}.data", DATA / "shapes"
    kept_names = path.with_suffix("")
    if not path.exists():
        draft = path.with_suffix(".draft")
        if not program.exists():
            run("gcc", "-O2", "-g", ROOT / "bench/workloads/shapes.c", "-o", program)
        names = run(ASSAY, "record", "-g", "-F", "5000", "-o", draft, program, shape, str(count))
        kept_names.mkdir(exist_ok=True)
        for name in names.split():
            shutil.move(name, kept_names)
        draft.rename(path)
    with ExitStack() as cleanup:
        for kept in kept_names.iterdir():
            lent = Path("/tmp", kept.name)
            with lent.open("xb") as copy:
                cleanup.callback(lent.unlink)
                copy.write(kept.read_bytes())
        yield path


def cost_of(reader: str, source: Path) -> Cost:
    command: Command = [ASSAY, *reader.split(), source]
    if reader.startswith("convert"):
        return measure_writing([*command, "-o", OUTPUT], runs=3)
    return measure(command, runs=3)


def show_growth(work: str, readers: list[str], small: Path, large: Path) -> None:
    floor = reading_floor(large)
    for reader in readers:
        before, after = cost_of(reader, small), cost_of(reader, large)
        ratio = after.seconds / before.seconds
        result = (
            f"**{ratio:.1f}x**: {after.seconds:.2f} s, {after.peak_mb:.0f} MB; "
            f"a tenth {before.seconds:.2f} s, {before.peak_mb:.0f} MB"
        )
        show(f"{reader}, {work}", result, "at most 12x", ratio <= 12, floor)


def many_streams(count: int) -> Path:
    trace = DATA / f"streams-{count}"
    if not trace.exists():
        draft = trace.with_suffix(".draft")
        shutil.rmtree(draft, ignore_errors=True)
        run(assay_writer(), draft, str(count), str(STREAMS))
        draft.rename(trace)
    return trace


def main() -> None:
    for shape, (count, things) in SHAPES.items():
        with recording_of(shape, count // 10) as small, recording_of(shape, count) as large:
            show_growth(f"{count:,} {things}", READERS, small, large)
    shutil.rmtree(OUTPUT)
    work = f"{EVENTS:,} events in {STREAMS} streams"
    show_growth(work, ["info", "dump"], many_streams(EVENTS // 10), many_streams(EVENTS))
