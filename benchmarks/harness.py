"""Timing darkdata beside its peers, in one run."""

import os
import platform
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

DARKDATA = [sys.executable, "-m", "darkdata"]

# A child starts with its parent's peak memory as its own, so the parent must be small.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ), 0)
print("", time.perf_counter() - start, usage.ru_maxrss)
sys.exit(status != 0)
"""


class Timing(NamedTuple):
    seconds: float
    megabytes: float | None = None


def time_calls(calls: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, Timing]:
    """The median time of each call, taking turns, after one round to warm up."""
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(rounds + 1):
        for name, call in calls.items():
            start = time.perf_counter()
            call()
            seconds[name].append(time.perf_counter() - start)
    return {name: Timing(statistics.median(times[1:])) for name, times in seconds.items()}


def time_commands(
    commands: Mapping[str, Sequence[object]], scratch: Path, rounds: int = 3
) -> dict[str, Timing]:
    """The median wall time and peak memory of whole commands, taking turns. Needs `wait4`.

    `{out}` in a command stands for a new folder in `scratch`. All are deleted only at the end,
    since a file system is slow to create files just after it has deleted many. The last
    command's stdout stays in `scratch / "log"`.
    """
    runs: dict[str, list[Timing]] = {name: [] for name in commands}
    outputs = scratch / "outputs"
    outputs.mkdir(parents=True)
    for round in range(rounds):
        for i, (name, command) in enumerate(commands.items()):
            words = [str(word).replace("{out}", str(outputs / f"{round}-{i}")) for word in command]
            os.sync()
            runs[name].append(_run(words, scratch / "log"))
    shutil.rmtree(outputs)
    return {name: Timing(*map(statistics.median, zip(*t, strict=True))) for name, t in runs.items()}


def _run(words: list[str], log: Path) -> Timing:
    done = subprocess.run([sys.executable, "-S", "-c", _LAUNCHER, *words], capture_output=True)
    if done.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{done.stderr.decode(errors='replace')[-2000:]}")
    output, _, figures = done.stdout.rstrip().rpartition(b"\n")
    log.write_bytes(output)
    seconds, peak = map(float, figures.split()[-2:])
    return Timing(seconds, peak / (2**20 if sys.platform == "darwin" else 2**10))


def report(title: str, timings: Mapping[str, Timing], per: int = 1) -> None:
    """Print each time, divided by `per`, and its ratio to the first one."""
    print(f"\n{title} ({os.cpu_count()} cores, {platform.machine()}, {platform.system()})")
    first = next(iter(timings.values())).seconds
    for name, (seconds, megabytes) in timings.items():
        each = seconds / per
        shown = f"{each:9.2f} s " if each >= 0.1 and per == 1 else f"{each * 1000:9.2f} ms"
        memory = f"{megabytes:8.0f} MB" if megabytes else ""
        print(f"  {name:32}{shown}{seconds / first:8.2f}x{memory}", flush=True)
