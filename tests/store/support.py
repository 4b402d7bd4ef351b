"""What the store's tests share."""

import multiprocessing
import os
import subprocess
import sys
import threading
from contextlib import contextmanager

import pytest

from motiondb.store import Store

TABLES = ("a", "b")
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork, signals or file modes")
_PRELUDE = """
import os, signal, sys, time
from motiondb.errors import *
from motiondb.store import *
path = sys.argv[1]
def open_store(**options):
    return Store(path, tables=("a", "b"), version=1, **options)
def say(*words):
    print(*words, flush=True)
"""


def open_store(path, **options):
    return Store(path, **{"tables": TABLES, "version": 1, **options})


def put(store, values, table="a"):
    store.write(lambda txn: [txn.put(table, key, value) for key, value in values.items()])


def contents(store, table="a"):
    with store.read() as txn:
        return dict(txn.items(table))


def files(folder):
    """Only for a store that this process does not have open."""
    return {entry.name: entry.read_bytes() for entry in folder.iterdir()}


@contextmanager
def child(path, code):
    """Another Python process, with `open_store` and `say`. It is killed when the block ends."""
    command = [sys.executable, "-c", _PRELUDE + code, str(path)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def hear(process):
    return process.stdout.readline().strip()


def run(path, code):
    with child(path, code) as process:
        output = process.stdout.read().strip()
        assert process.wait() == 0
    return output


def forked(function, *args):
    process = multiprocessing.get_context("fork").Process(target=function, args=args, daemon=True)
    process.start()
    return process


def exit_code(process):
    process.join(30)
    return process.exitcode


@contextmanager
def held_by_thread(manager):
    """Keep `manager()` entered in another thread. Yields what it yields."""
    entered, finish, value = threading.Event(), threading.Event(), []

    def hold():
        with manager() as held:
            value.append(held)
            entered.set()
            finish.wait()

    thread = threading.Thread(target=hold, daemon=True)
    thread.start()
    assert entered.wait(10)
    try:
        yield value[0]
    finally:
        finish.set()
        thread.join()


def overwrite(file, offset, data):
    with file.open("r+b") as stream:
        stream.seek(offset, os.SEEK_SET)
        stream.write(data)
