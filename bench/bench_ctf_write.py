"""Writing CTF: `convert` against `perf data convert`, and the library against Babeltrace's."""

import shutil
from pathlib import Path

from measure import (
    ASSAY,
    DATA,
    ROOT,
    SCALE,
    Command,
    Cost,
    compare,
    measure_once,
    reading_floor,
    run,
    show,
    writing_floor,
)
from perf_inputs import call_chain_recording, count_events

OUTPUT = DATA / "written-trace"
WRITERS = ROOT / "bench/writers"


def measure_writing(command: Command, runs: int) -> Cost:
    """The median run. Each starts without the last one's output, and leaves its own."""
    costs = []
    for _ in range(runs):
        shutil.rmtree(OUTPUT, ignore_errors=True)
        costs.append(measure_once(command))
    return sorted(costs, key=lambda cost: cost.seconds)[runs // 2]


def floor_of_output() -> str:
    return writing_floor(sum(file.stat().st_size for file in OUTPUT.rglob("*")), DATA / "zeroes")


def bench_convert() -> None:
    recording = call_chain_recording()
    command: Command = [ASSAY, "convert", recording, "--to", "ctf", "-o", OUTPUT]
    reading = reading_floor(recording)
    ours = measure_writing(command, runs=5)
    assert count_events(OUTPUT) == count_events(recording)
    floor = f"{reading}; {floor_of_output()}"
    peer = measure_writing(["perf", "data", "convert", "-i", recording, "--to-ctf", OUTPUT], runs=1)
    compare("convert --to ctf", ours, "perf data convert", peer, 50, floor)

    # The peak above includes the mapped input. This limit covers all other memory.
    try:
        measure_writing(["prlimit", "--data=100000000", *command], runs=1)
        fits = True
    except RuntimeError:
        fits = False
    work = "convert --to ctf, memory apart from mapped input"
    show(work, f"{'runs' if fits else 'fails'} under a limit of 100 MB", "100 MB", fits)


def assay_writer() -> Path:
    program, library = DATA / "with_assay", ROOT / "build/src/libassay-internal.a"
    run("gcc", "-O2", f"-I{ROOT}/include", WRITERS / "with_assay.c", library, "-lm", "-o", program)
    return program


def bench_writer() -> None:
    ours, theirs = assay_writer(), DATA / "with_babeltrace"
    run("gcc", "-O2", WRITERS / "with_babeltrace.c", "-lbabeltrace2-ctf-writer", "-o", theirs)
    count = 4_000_000 * SCALE
    costs = []
    for program, runs in (theirs, 1), (ours, 5):
        costs.append(measure_writing([program, OUTPUT, str(count)], runs))
        assert count_events(OUTPUT) == count
    peer_cost, our_cost = costs
    rate = count / our_cost.seconds / 1e6
    work = f"CTF writer, {rate:.0f} million events a second"
    compare(work, our_cost, "libbabeltrace2-ctf-writer", peer_cost, 20, floor_of_output())


def main() -> None:
    bench_convert()
    bench_writer()
    shutil.rmtree(OUTPUT)
