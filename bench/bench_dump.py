"""Printing samples, against perf script."""

from measure import ASSAY, Command, compare, measure, printing_floor
from perf_inputs import call_chain_recording


def main() -> None:
    recording = call_chain_recording()
    command: Command = [ASSAY, "dump", recording]
    floor = printing_floor(command, recording)
    ours = measure(command)
    peer = measure(["perf", "script", "--no-inline", "-i", recording], runs=3)
    compare("dump, samples with call chains", ours, "perf script --no-inline", peer, 10, floor)
