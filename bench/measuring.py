"""The time and the peak memory of a whole process."""

import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import astuple, dataclass
from pathlib import Path
from threading import Event, Thread
from typing import NamedTuple


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    # Those of its children count too.
    cpu_seconds: float


def run_once(command: list[str], folder: Path, is_cold: bool = False) -> Cost:
    """Leaves what was printed in `output`. A cold run has an empty cache, as on a CI machine."""
    errors = folder / "errors"
    with tempfile.TemporaryDirectory() as empty, (folder / "output").open("wb") as output, errors.open("wb") as stderr:
        environment = {**os.environ, "DIFFWARDEN_CACHE_DIR": empty if is_cold else str(folder / "cache")}
        started = time.perf_counter()
        process = subprocess.Popen(command, cwd=folder, stdout=output, stderr=stderr, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    if os.waitstatus_to_exitcode(status) not in (0, 1, 3):
        sys.exit(f"{command[0]} failed:\n{errors.read_text()}")
    megabytes = usage.ru_maxrss / (1024**2 if sys.platform == "darwin" else 1024)
    return Cost(seconds, megabytes, usage.ru_utime + usage.ru_stime)


def median(runs: list[Cost]) -> Cost:
    return Cost(*map(statistics.median, zip(*map(astuple, runs), strict=True)))


def measure(command: list[str], folder: Path, budget: float = 15) -> Cost:
    """The median of as many runs as fit into `budget` seconds, from 1 to 41."""
    runs = [run_once(command, folder)]
    while len(runs) < 41 and sum(run.seconds for run in runs) < budget:
        runs.append(run_once(command, folder))
    return median(runs)


def ratios(numerators: list[float], denominators: list[float], digits: int) -> str:
    """The median and the range of the ratios of runs that were made side by side."""
    each = [one / other for one, other in zip(numerators, denominators, strict=True)]
    return f"{statistics.median(each):.{digits}f} ({min(each):.{digits}f} to {max(each):.{digits}f})"


class TreeCost(NamedTuple):
    seconds: float
    # The most that all the processes held at one time, and that the first of them held alone.
    megabytes: float
    own_megabytes: float
    own_seconds: float


def resident_megabytes(process: str) -> list[float]:
    """Of a process, and then of each descendant."""
    found = []
    with contextlib.suppress(OSError):
        found.append(int(Path(f"/proc/{process}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20)
        for children in Path(f"/proc/{process}/task").glob("*/children"):
            found += [size for child in children.read_text().split() for size in resident_megabytes(child)]
    return found


def measure_tree(commands: list[list[str]]) -> TreeCost:
    """Runs the commands in turn, and samples their memory ten times a second. It needs Linux."""
    samples, own_ticks, started = [[0.0]], 0, time.perf_counter()

    def sample(process: int, has_ended: Event) -> None:
        while not has_ended.wait(0.1):
            samples.append(resident_megabytes(str(process)) or [0.0])

    for command in commands:
        has_ended = Event()
        with tempfile.TemporaryFile() as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
            Thread(target=sample, args=(process.pid, has_ended)).start()
            # Until it is reaped, its own times can be told from its children's.
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            has_ended.set()
            own_ticks += sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]))
            if process.wait() != 0:
                output.seek(0)
                sys.exit(f"{command} failed:\n{output.read().decode()[-4000:]}")
    seconds, own_seconds = time.perf_counter() - started, own_ticks / os.sysconf("SC_CLK_TCK")
    return TreeCost(seconds, max(map(sum, samples)), max(sizes[0] for sizes in samples), own_seconds)
