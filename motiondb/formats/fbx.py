"""FBX files, binary and ASCII. ufbx reads them in worker processes, which are kept for reuse."""

import atexit
import os
import pickle
import subprocess
import sys
import threading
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


def takes(path: Path) -> Takes:
    path.open("rb").close()  # so that the system's errors are raised here
    try:
        worker = _idle.pop()
    except IndexError:
        worker = _Worker()
    if worker.process.poll() is not None:
        worker.close()
        worker = _Worker()
    answer = None
    try:
        answer = worker.read(path)
    finally:
        if answer is not None and worker.bytes_read < _REUSED_UP_TO:
            _idle.append(worker)
        else:
            worker.close()
    if isinstance(answer, str):
        if "Memory" in answer:
            raise FormatError(
                f"reading it passes the limit of {MAX_FBX_MEMORY:,} bytes of memory; export "
                "fewer takes in a file"
            )
        raise damaged(f"it is not valid FBX ({text.quote(answer)})")
    nodes, metres, up, animations = answer
    scene = Scene("FBX", [Node(*node) for node in nodes], metres, up)
    return scene.takes((name, partial(Animation, *fields)) for name, fields in animations)


class _Worker:
    def __init__(self) -> None:
        script = Path(__file__).with_name("fbx_worker.py")
        self.bytes_read = 0
        process: Any = subprocess.Popen(
            [sys.executable, "-P", script, str(MAX_FBX_MEMORY)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(os.path.isabs, sys.path))},
        )
        self.process = process
        try:
            pickle.load(self.process.stdout)
        except (EOFError, pickle.UnpicklingError):
            self.close()
            raise FormatError(
                "the FBX reader did not start; check that ufbx is installed"
            ) from None

    def read(self, path: Path) -> Any:
        self.bytes_read += (size := path.stat().st_size)
        seconds = MAX_FBX_SECONDS + size // 250_000
        timer = threading.Timer(seconds, self.process.kill)
        timer.start()
        try:
            pickle.dump(str(path.absolute()), self.process.stdin)
            self.process.stdin.flush()
            return pickle.load(self.process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise damaged(f"the FBX reader crashed on it, or took over {seconds} s") from None
        finally:
            timer.cancel()

    def close(self) -> None:
        self.process.kill()
        with suppress(OSError), self.process:  # this closes the pipes and waits
            pass


_idle: list[_Worker] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)  # they are the parent's


@atexit.register
def close_workers() -> None:
    while _idle:
        _idle.pop().close()
