"""Starts programs, and ends whatever is left of them."""

import contextlib
import os
import pwd
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path


class CannotCompare(Exception):
    """Something other than diffwarden is in the way."""


@dataclass(frozen=True)
class Done:
    code: int
    output: str
    seconds: float
    cpu_seconds: float


def kill_group(child: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)


class Processes:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._children: list[subprocess.Popen[bytes]] = []
        self._lock, self._is_closed = threading.Lock(), False

    def start(
        self, command: Sequence[str], folder: Path, variables: Mapping[str, str], log: Path, user: str | None = None
    ) -> subprocess.Popen[bytes]:
        with self._lock, log.open("wb") as output:
            if self._is_closed:
                raise CannotCompare("the run was stopped")
            try:
                child = subprocess.Popen(
                    command,
                    cwd=folder,
                    env=variables,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    process_group=0,
                    user=user,
                    group=pwd.getpwnam(user).pw_gid if user else None,
                    extra_groups=[] if user else None,
                )
            except OSError as error:
                raise CannotCompare(f"cannot start {command[0]} as {user or 'this user'}: {error.strerror}") from error
            self._children.append(child)
            return child

    def run(
        self, command: Sequence[str], folder: Path, variables: Mapping[str, str], log: Path, user: str | None = None
    ) -> Done:
        started, child = time.monotonic(), self.start(command, folder, variables, log, user)
        timer = threading.Timer(self._timeout, kill_group, [child])
        timer.daemon = True
        timer.start()
        try:
            _, status, usage = os.wait4(child.pid, 0)
        except ChildProcessError as error:
            raise CannotCompare("the run was stopped") from error
        finally:
            timer.cancel()
        seconds, child.returncode = time.monotonic() - started, os.waitstatus_to_exitcode(status)
        kill_group(child)
        with self._lock:
            self._children.remove(child)
        return Done(child.returncode, log.read_text(errors="replace"), seconds, usage.ru_utime + usage.ru_stime)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            for child in self._children:
                # PostgreSQL's workers leave its group, and only its own shutdown frees its shared memory.
                child.send_signal(signal.SIGQUIT)
                with contextlib.suppress(subprocess.TimeoutExpired):
                    child.wait(2)
                kill_group(child)
                child.wait()
