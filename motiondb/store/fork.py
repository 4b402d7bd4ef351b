"""Letting a forked child open the files that its parent's LMDB has open.

The child must never close the parent's LMDB, even at exit. That would end the parent's reads
through the shared table of readers, and wait for ever for threads that the child does not have.
Yet py-lmdb refuses to open a file again until it is closed, and has no public way round that. So
its private identity of a file is made to include the process, and pyproject.toml pins its version.
"""

import ctypes
import os

from lmdb import _envid

_file_keys = _envid.env_keys


def abandon(inherited: object) -> None:
    """In a forked child: keep an LMDB environment, unused, until the process ends."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))
    _envid.env_keys = lambda *where: tuple((os.getpid(), key) for key in _file_keys(*where))
