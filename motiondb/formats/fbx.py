"""FBX files, binary and ASCII. ufbx reads them in worker processes, which are kept for reuse."""

import atexit
import os
import pickle
import subprocess
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from motiondb.errors import FormatError
from motiondb.formats import text
from motiondb.formats.files import damaged
from motiondb.formats.recording import Takes
from motiondb.formats.scene import Animation, Node, Scene
from motiondb.limits import MAX_FBX_MEMORY, MAX_FBX_SECONDS

_REUSED_UP_TO = 256 << 20  # bytes of files; a new worker then frees whatever ufbx has leaked
_idle: list["_Worker"] = []


def takes(path: Path) -> Takes:
    path.open("rb").close()  # so that the system's errors are raised here
    answer = _idle_worker().read(path)
    if isinstance(answer, str) and "Memory" in answer:
        raise FormatError(
            f"reading it passes the limit of {MAX_FBX_MEMORY:,} bytes of memory; export fewer "
            "takes in a file"
        )
    if isinstance(answer, str):
        raise damaged(f"it is not valid FBX ({text.quote(answer)})")
    nodes, metres, up, animations = answer
    scene = Scene("FBX", [Node(*node) for node in nodes], metres, up)
    return scene.takes((name, partial(Animation, *fields)) for name, fields in animations)


def _idle_worker() -> "_Worker":
    with suppress(IndexError):
        while (worker := _idle.pop()).process.poll() is not None:
            worker.close()
        return worker
    return _Worker()


class _Worker:
    def __init__(self) -> None:
        process: Any = subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("fbx_worker.py"), str(MAX_FBX_MEMORY)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path))},
        )
        self.process, self.bytes_read = process, 0
        if not process.stdout.read(1):
            self.close()
            raise FormatError("the FBX reader did not start; check that ufbx is installed")

    def read(self, path: Path) -> Any:
        """The worker's answer. It is then idle again, or closed."""
        self.bytes_read += (size := path.stat().st_size)
        seconds, answer = MAX_FBX_SECONDS + size // 250_000, None
        try:
            pickle.dump((str(path.absolute()), seconds), self.process.stdin)
            self.process.stdin.flush()
            answer = pickle.load(self.process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise damaged(f"the FBX reader crashed on it, or took over {seconds} s") from None
        finally:
            if answer is not None and self.bytes_read < _REUSED_UP_TO:
                _idle.append(self)
            else:
                self.close()
        return answer

    def close(self) -> None:
        self.process.kill()
        with suppress(OSError), self.process:  # this closes the pipes and waits
            pass


@atexit.register
def _close_workers() -> None:
    while _idle:
        _idle.pop().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)  # they are the parent's
