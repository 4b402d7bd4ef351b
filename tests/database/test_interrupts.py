import gc
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import count

import numpy as np
import pytest

from motiondb import MotionDB, MotionDBError
from motiondb.demo import perform
from motiondb.numeric import jit

WATCHED = ("contextlib", "environment.py", "locks.py", "snapshot.py", "serialize.py")


def interrupt(call, tried):
    """Ctrl-C at the first place not yet `tried` where Python handles signals, if there is one."""

    def profile(frame, event, _):
        if event in ("call", "c_return") and any(x in frame.f_code.co_filename for x in WATCHED):
            place = frame.f_code, frame.f_lasti, frame.f_back.f_code, frame.f_back.f_lasti
            if place not in tried:
                tried.add(place)
                raise KeyboardInterrupt

    try:
        sys.setprofile(profile)
        _result = call()  # so that no finaliser of it is interrupted
    except KeyboardInterrupt as error:
        return error
    finally:
        sys.setprofile(None)


@pytest.mark.parametrize("method", ["open", "__len__", "search", "update", "compact"])
def test_ctrl_c_anywhere_leaves_no_transaction_or_lock_though_its_traceback_is_kept(db, method):
    walk, tried = perform("walk", fps=15), set()
    db.insert(walk, name="walk")
    arguments = {"open": [db.path], "search": [walk], "update": ["walk"]}.get(method, [])
    getattr(db, method)(*arguments)
    gc.collect()  # or an earlier store's finaliser might get the Ctrl-C, and Python would drop it
    with MotionDB.open(db.path, timeout=1) as other, ThreadPoolExecutor(1) as thread:
        for turn in count():
            with pytest.raises(MotionDBError) as _earlier:  # its traceback holds the engine
                db.get("run")
            kept = interrupt(lambda: getattr(db, method)(*arguments), tried)
            if kept is None:
                break
            assert db._store._attached._writers.holder is None
            thread.submit(other.update, "walk", meta={"turn": turn}).result()
            assert db.search(walk)[0].meta["turn"] == turn
            db.update("walk", meta={"turn": None})
    assert turn == len(tried) > 10
    assert db.check().ok
    db.close()
    gc.collect()
    assert db._store._attached._engine is None


@jit.kernel
def spin(turns):
    value = 0.0
    for turn in range(turns):
        value = np.sin(value + turn)
    return np.full(1, value), np.zeros(1), np.ones(1)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a timer's signal")
@pytest.mark.parametrize("raised", [KeyboardInterrupt, SystemExit, TimeoutError])
def test_a_signal_during_a_kernel_raises_its_handlers_exception(raised):
    def handler(*_):
        raise raised

    spin(1)
    before = signal.signal(signal.SIGALRM, handler)
    try:
        with pytest.raises(raised):
            signal.setitimer(signal.ITIMER_REAL, 0.002)
            for _ in range(1000):
                spin(1_000_000)
    finally:
        signal.signal(signal.SIGALRM, before)


@pytest.mark.parametrize(("presses", "compiled"), [(1, 1), (2, 0)])
def test_one_ctrl_c_waits_for_the_compiler_and_two_do_not(tmp_path, monkeypatch, presses, compiled):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(
        jit, "compile_hooks", [partial(signal.raise_signal, signal.SIGINT)] * presses
    )
    double = jit.kernel(lambda value: 2 * value)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            double(1)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    assert len(double.dispatcher.signatures) == compiled
    jit.compile_hooks.clear()
    assert double(2) == 4


@pytest.mark.parametrize("first_use", ["perform('walk').body", "import motiondb.numeric.simd"])
def test_ctrl_c_waits_until_numba_is_imported(first_use):
    program = f"""if True:
        import signal, sys
        from motiondb.demo import perform

        def press(event, details):
            if event == "import" and details[0] == "numba.core.types.misc":
                signal.raise_signal(signal.SIGINT)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        sys.addaudithook(press)
        try:
            {first_use}
        except KeyboardInterrupt:
            print("numba" in sys.modules, len(perform("walk").parts))
    """
    ended = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert ended.stdout == "True 5\n", ended.stderr
