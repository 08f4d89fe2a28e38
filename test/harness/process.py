# SPDX-License-Identifier: BSD-3-Clause
"""Starting programs, keeping what they print, and ending them."""
import itertools
import os
import re
import shlex
import signal
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Optional, TypeVar, Union

T = TypeVar("T")
Command = Union[str, Path, Sequence[object]]
Environment = Optional[Mapping[str, object]]

TIMEOUT = 60.0
NOBODY = 65534
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|: runtime error: ")
SEARCH_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"


class Unavailable(Exception):
    """This machine or user lacks what a test needs. It is skipped, except in CI."""


def wait_until(condition: Callable[[], Optional[T]], what: str, timeout: float = TIMEOUT) -> T:
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + timeout
    pause = 0.001
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.05)
    return result


def is_alive(pid: int) -> bool:
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def words(command: Command, arguments: Iterable[object] = ()) -> list[str]:
    """A string is split as a shell would. A path, and each further argument, is one word."""
    if isinstance(command, str):
        command = shlex.split(command)
    elif isinstance(command, Path):
        command = [command]
    return [str(word) for word in (*command, *arguments)]


def with_environment(argv: list[str], env: Environment) -> list[str]:
    return ["env", *(f"{name}={value}" for name, value in env.items()), *argv] if env else argv


class Janitor:
    """Runs a command when closed, or when this process dies in any way."""

    def __init__(self, *argv: object) -> None:
        self._shell = subprocess.Popen(words(["sh", "-c", 'read -r _; exec "$@"', "sh"], argv),
                                       stdin=subprocess.PIPE, start_new_session=True)

    def close(self) -> None:
        self._shell.communicate()


class Process:
    """A program in a process group of its own, with its output in files."""

    def __init__(self, name: str, argv: list[str], log: Path, home: Path) -> None:
        self.name = name
        self._stdout, self._stderr = log.with_suffix(".out"), log.with_suffix(".err")
        env = {"PATH": SEARCH_PATH, "HOME": str(home), "TMPDIR": str(home), "LC_ALL": "C.UTF-8"}
        with self._stdout.open("wb") as out, self._stderr.open("wb") as err:
            self._child = subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=out, stderr=err,
                                           bufsize=0, cwd=home, env=env, start_new_session=True)
        self.pid = self._child.pid

    @property
    def stdout(self) -> str:
        return self._stdout.read_text(errors="replace")

    @property
    def stderr(self) -> str:
        return self._stderr.read_text(errors="replace")

    @property
    def returncode(self) -> Optional[int]:
        """None while it runs, and minus the signal if one ended it."""
        if self._child.returncode is not None:
            return self._child.returncode
        # It stays unreaped until close(), so that the number of its group can't be reused.
        end = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        if not end:
            return None
        return end.si_status if end.si_code == os.CLD_EXITED else -end.si_status

    @property
    def running(self) -> bool:
        return self.returncode is None

    def wait(self, timeout: float = TIMEOUT, check: bool = True) -> "Process":
        """Waits for its end. With `check`, any status but 0 fails the test."""
        wait_until(lambda: not self.running, f"the end of {self.name}", timeout)
        if check and self.returncode:
            raise AssertionError(self.report())
        return self

    def wait_for(self, condition: Callable[[], Optional[T]], what: str,
                 timeout: float = TIMEOUT) -> T:
        """As wait_until(), but gives up at once if the process ends first."""
        def poll() -> Optional[T]:
            ended = not self.running
            if not (result := condition()) and ended:
                raise AssertionError(f"waited in vain for {what}\n{self.report()}")
            return result
        return wait_until(poll, what, timeout)

    def wait_for_output(self, pattern: str, timeout: float = TIMEOUT) -> re.Match[str]:
        """Waits for a regular expression in either stream."""
        return self.wait_for(lambda: re.search(pattern, self.stdout + self.stderr, re.MULTILINE),
                             f"{pattern!r} from {self.name}", timeout)

    def write(self, text: str) -> None:
        assert self._child.stdin
        self._child.stdin.write(text.encode())

    def close_stdin(self) -> None:
        assert self._child.stdin
        self._child.stdin.close()

    def send_signal(self, number: int) -> None:
        if self.running:
            os.kill(self.pid, number)

    def stop(self, number: int = signal.SIGTERM, timeout: float = TIMEOUT) -> "Process":
        self.send_signal(number)
        self.send_signal(signal.SIGCONT)
        return self.wait(timeout, check=False)

    def close(self) -> None:
        """Ends it, and whatever it left in its group."""
        if self._child.returncode is not None:
            return
        try:
            self.stop(timeout=5)
        except TimeoutError:
            pass
        os.killpg(self.pid, signal.SIGKILL)
        self._child.communicate()

    def met_sanitizer(self) -> bool:
        return bool(SANITIZER_REPORT.search(self.stderr))

    def report(self) -> str:
        state = "running" if self.running else f"status {self.returncode}"
        text = "\n".join(part.rstrip()[-12000:] for part in (self.stdout, self.stderr) if part)
        if first := SANITIZER_REPORT.search(self.stderr):
            text = self.stderr[first.start():][:12000]
        return f"{self.name} ({state})\n{text}"


class Workspace:
    """A folder that any user can write, and the processes that were started in it."""

    def __init__(self, folder: Path) -> None:
        self.dir = folder
        self.processes: list[Process] = []
        self._numbers = itertools.count()
        (folder / "logs").mkdir(parents=True)
        folder.chmod(0o1777)

    def spawn(self, name: str, argv: list[str]) -> Process:
        log = self.dir / "logs" / str(next(self._numbers))
        self.processes.append(Process(name, argv, log, self.dir))
        return self.processes[-1]

    def forget(self, process: Process) -> None:
        """Keeps a routine command that went well out of the logs."""
        process.close()
        self.processes.remove(process)


class Runner(ABC):
    """Somewhere to run programs. They get a bare environment, plus `env`."""

    @abstractmethod
    def start(self, command: Command, *arguments: object, env: Environment = None) -> Process:
        """Starts a program, which ends with the test at the latest."""

    def run(self, command: Command, *arguments: object, env: Environment = None,
            timeout: float = TIMEOUT, check: bool = True) -> Process:
        process = self.start(command, *arguments, env=env)
        process.close_stdin()
        return process.wait(timeout, check)


class System(Runner):
    """This machine, without `uroce run`. Programs get an ordinary user unless `privileged`."""

    def __init__(self, workspace: Workspace, name: str, privileged: bool = False,
                 enter: Sequence[str] = ()) -> None:
        self.workspace = workspace
        self.name = name
        self._enter = enter
        self.prefix = [*enter, "setpriv", "--pdeathsig=KILL"]
        if os.geteuid() == 0 and not privileged:
            self.prefix += [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]

    def unprivileged(self) -> "System":
        """The same network for an ordinary user."""
        return System(self.workspace, self.name, enter=self._enter)

    def start(self, command: Command, *arguments: object, env: Environment = None) -> Process:
        argv = words(command, arguments)
        return self.workspace.spawn(f"{self.name}: {shlex.join(argv)}",
                                    self.prefix + with_environment(argv, env))
