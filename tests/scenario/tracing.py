"""What the tests of `assay trace` share."""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest
from support import require, require_root, run

TRACEFS = "/sys/kernel/tracing"


def with_tracefs(script, *arguments, **options):
    """Runs a script in a private mount namespace that has tracefs at TRACEFS."""
    mount = f"test -d {TRACEFS}/events || mount -t tracefs nodev {TRACEFS} || exit 99"
    return run("unshare", "-m", "sh", "-c", f"{mount}\n{script}", "sh", *arguments, **options)


@pytest.fixture(scope="session")
def tracing():
    require_root("to trace")
    require("unshare", "babeltrace2")
    if with_tracefs(f"test -d {TRACEFS}/events/syscalls", status=None).returncode:
        pytest.skip("this machine gives no tracefs with system call tracepoints")
    if Path("/proc/self/ns/pid").stat().st_ino != 0xEFFFFFFC:
        pytest.skip("tracefs cannot follow a process inside a PID namespace")


def instances_of(pid):
    names = with_tracefs(f"ls {TRACEFS}/instances").stdout.split()
    return [name for name in names if name.startswith(f"assay-{pid}-")]


@dataclass
class Event:
    time: int  # on the monotonic clock
    name: str
    text: str

    def __getitem__(self, field):
        """The last field of that name, so one in the payload hides one in the context."""
        value = re.findall(rf'[{{,] {field} = ("[^"]*"|-?\w+)', self.text)[-1]
        return value.strip('"') if value.startswith('"') else int(value, 0)


def read_trace(folder):
    """The events as babeltrace2 sees them, and the number that it says were discarded."""
    done = run("babeltrace2", "--clock-cycles", "--no-delta", folder)
    lines = re.findall(r"^\[(\d+)\] \S+ (\S+): (.*)$", done.stdout, re.M)
    assert len(lines) == done.stdout.count("\n")
    discarded = sum(map(int, re.findall(r"discarded (\d+) events?", done.stderr)))
    return [Event(int(when), name, text) for when, name, text in lines], discarded


def named(events, name):
    return [event for event in events if event.name == name]
