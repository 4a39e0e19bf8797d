"""Distinguishes an exception in a user's code from an exception that reports invalid input."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

_PRODUCT_PACKAGES = {"royalesim", "royalegym", "royaleviser", "royalelearn"}
_DEPENDENCIES = {
    "PIL", "filelock", "gymnasium", "msgspec", "numpy", "pettingzoo", "psutil", "pygame", "rich",
    "safetensors", "tomlkit", "torch",
}  # fmt: skip
_LIBRARY_PACKAGES = _PRODUCT_PACKAGES | _DEPENDENCIES | sys.stdlib_module_names


def _walk_chain(error: BaseException | None) -> Iterator[BaseException]:
    """Yields `error` and its causes, including any that `raise ... from None` suppressed."""
    visited_ids = set()
    while error is not None and id(error) not in visited_ids:
        visited_ids.add(id(error))
        yield error
        error = error.__cause__ or error.__context__


def _has_user_frame(error: BaseException) -> bool:
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    modules = (str(frame.f_globals.get("__name__")) for frame in frames)
    return any(module.partition(".")[0] not in _LIBRARY_PACKAGES for module in modules)


def is_from_user_code(error: BaseException) -> bool:
    """Returns whether `error`, or an exception in its chain, propagated through a user's code."""
    return any(map(_has_user_frame, _walk_chain(error)))


def _restore_context(error: BaseException) -> None:
    for chained_error in _walk_chain(error):
        chained_error.__suppress_context__ = False


def print_user_traceback(error: BaseException) -> None:
    """Prints the traceback of `error` to stderr if it propagated through a user's code."""
    if is_from_user_code(error):
        _restore_context(error)
        traceback.print_exception(error)


@contextmanager
def exit_on_input_error(*error_types: type[Exception]) -> Iterator[None]:
    """Exits with a one-line message on `error_types`, unless a user's code raised the exception."""
    try:
        yield
    except SystemExit as error:
        # Converts a `SystemExit` from a user's code to an error, so that its traceback is printed.
        if is_from_user_code(error):
            raise RuntimeError(f"A component called sys.exit({error.code!r}).") from error
        raise
    except error_types as error:
        if not is_from_user_code(error):
            sys.exit(f"error: {error}")
        _restore_context(error)
        raise
