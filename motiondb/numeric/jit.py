"""The one way that motiondb compiles a hot loop."""

import hashlib
import logging
from collections.abc import Callable
from functools import cache, cached_property, update_wrapper
from pathlib import Path
from typing import Any, TypeVar, cast

from motiondb import interrupts
from motiondb.errors import MotionDBError

F = TypeVar("F", bound=Callable[..., Any])

log = logging.getLogger(__name__)

# Sums may be reordered so that they vectorise; NaN and infinity keep their meaning.
_FASTMATH = {"reassoc", "contract", "arcp", "nsz"}

compile_hooks: list[Callable[[], object]] = []
"""Each is called whenever numba starts to compile, rather than to load from its cache."""
in_use = False
"""Whether any kernel has been called, so that the wait for numba is over."""


@cache
def _numba() -> Any:
    global in_use
    import numba
    from numba.core import event

    if numba.config.DISABLE_JIT:
        raise MotionDBError("motiondb's SIMD kernels must be compiled; unset NUMBA_DISABLE_JIT")

    class Listener(event.Listener):
        def on_start(self, _: object) -> None:
            for hook in compile_hooks:
                hook()

        def on_end(self, _: object) -> None:
            pass

    event.register("numba:compile", Listener())
    in_use = True
    return numba


@cache
def _cache_class() -> type:
    from numba.core.caching import FunctionCache
    from numba.core.runtime import rtsys

    sources = map(Path.read_bytes, sorted(Path(__file__).parents[1].glob("*/*.py")))
    with_kernels = (each for each in sources if b"numeric.jit" in each or b"numba" in each)
    stamp = hashlib.sha256(b"".join(with_kernels)).digest()

    class Cache(FunctionCache):
        def __init__(self, function: Callable[..., Any]) -> None:
            super().__init__(function)
            self._cache_file._source_stamp = stamp  # numba's own misses edits to other files

        def load_overload(self, signature: object, context: object) -> object:
            """numba's own first imports its whole compiler, a third of a one-off search's time."""
            rtsys.initialize(context)
            with self._guard_against_spurious_io_errors():
                return self._load_overload(signature, context)

    return Cache


class _Kernel:
    """A function that imports numba and is compiled, or loaded from the cache, when first used."""

    def __init__(self, function: Callable[..., Any], fastmath: bool) -> None:
        update_wrapper(self, function)
        self._function = function
        self._fastmath = fastmath

    @cached_property
    @interrupts.deferred()
    def dispatcher(self) -> Any:
        compiled = _numba().njit(
            nogil=True,
            error_model="numpy",
            fastmath=_FASTMATH if self._fastmath else False,
            no_cfunc_wrapper=True,
        )(self._function)
        # Interrupted as it loads or compiles, numba raises some other error, and may stay broken.
        compiled._compile_for_args = interrupts.deferred()(compiled._compile_for_args)
        # Or numba would compile a version for each constant that another kernel passes.
        template, plain = compiled.get_call_template, _numba().types.unliteral
        compiled.get_call_template = lambda args, named: template((*map(plain, args),), named)
        try:
            compiled._cache = _cache_class()(self._function)
        except RuntimeError:
            log.debug("no writable cache folder: %s is compiled anew", self._function.__name__)
        return compiled

    @property
    def _numba_type_(self) -> Any:
        """Lets one kernel call another."""
        return self.dispatcher._numba_type_

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return self.dispatcher(*args, **kwargs)
        except SystemError as error:
            # A signal that arrives during the call is handled as numba converts the results. With
            # several of them, numba goes on, and the handler's exception becomes a mere cause.
            cause: BaseException = error
            while isinstance(cause, SystemError) and cause.__cause__:
                cause = cause.__cause__
            raise cause from None


def kernel(function: F) -> F:
    """Compile `function` for speed: without the GIL, cached, and free to reorder float sums.

    It may call the kernels of any file.
    """
    return cast(F, _Kernel(function, fastmath=True))


def exact_kernel(function: F) -> F:
    """Like `kernel`, with strict IEEE arithmetic."""
    return cast(F, _Kernel(function, fastmath=False))
