"""ezc3d in a process of its own, so that a file that crashes or hangs it fails alone.

The process starts at the first C3D file and serves all threads. It runs this file as a script, not
through `multiprocessing`, so it needs no `__main__` guard and works within a daemonic worker.
"""

import atexit
import faulthandler
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

PATIENCE = 5.0
"""Seconds for a file's parameters, which take milliseconds when they are sound."""
_MEMORY = 1 << 30


class Worker:
    """Answers one request at a time, and is replaced after it dies."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.process: subprocess.Popen[bytes] | None = None

    def ask(self, path: str) -> dict[str, Any]:
        """The file's `parameters` and header `events`, or else an `error`."""
        with self._lock:
            try:
                if self.process is None or self.process.poll() is not None:
                    self.stop()
                    self.process = _start()
                assert self.process.stdin and self.process.stdout
                self.process.stdin.write(json.dumps([path, PATIENCE]).encode() + b"\n")
                self.process.stdin.flush()
                return json.loads(self.process.stdout.readline())
            except (BrokenPipeError, json.JSONDecodeError):
                self.stop()
                return {"error": "it crashed or hung"}
            except BaseException:
                self.stop()  # else its answer would be taken for the next file's
                raise

    def stop(self) -> None:
        process, self.process = self.process, None
        if process:
            with suppress(OSError), process:
                process.kill()
            process.wait()


_workers: dict[int, Worker] = {}


def worker() -> Worker:
    """This process's own: a forked child must not share its parent's pipes or lock."""
    if os.getpid() not in _workers:
        _workers.setdefault(os.getpid(), Worker())
        atexit.register(lambda: worker().stop())
    return _workers[os.getpid()]


def _start() -> "subprocess.Popen[bytes]":
    paths = os.pathsep.join(str(path) for path in sys.path if path)
    return subprocess.Popen(
        [sys.executable, "-P", __file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": paths, "OPENBLAS_NUM_THREADS": "1"},
    )


def _serve() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever native code prints must not mix with the answers
    if sys.platform != "win32":  # there, only the time limit bounds a runaway
        import resource

        for limit, most in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_DATA, _MEMORY)):
            with suppress(ValueError, OSError):
                resource.setrlimit(limit, (most, most))
    for line in sys.stdin:
        path, patience = json.loads(line)
        try:
            import ezc3d

            # This watchdog is native, so it ends the process even while ezc3d holds the GIL.
            faulthandler.dump_traceback_later(patience, exit=True)
            answer = _describe(ezc3d.c3d(path, ignore_bad_formatting=True))
        except Exception as error:
            answer = {"error": str(error) or type(error).__name__}
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(answer), file=answers, flush=True)


def _describe(c3d: Any) -> dict[str, Any]:
    parameters = {
        f"{group}:{name}".upper(): (
            entry["value"]
            if isinstance(entry["value"], list)
            else entry["value"].ravel(order="F").tolist()
        )
        for group, entries in c3d["parameters"].items()
        if group.upper() in ("POINT", "EVENT", "TRIAL", "MATRICES")
        for name, entry in entries.items()
        if "value" in entry
    }
    events = c3d["header"]["events"]
    return {
        "parameters": parameters,
        "events": list(zip(events["events_time"], events["events_label"], strict=False)),
    }


if __name__ == "__main__":
    _serve()
