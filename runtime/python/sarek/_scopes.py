"""What `with` has entered. Each thread and each asyncio task has its own."""

import os
from contextvars import ContextVar
from typing import Any, TypeVar

from . import _core
from ._errors import ArgumentError

T = TypeVar("T")

entered_devices: ContextVar[tuple[Any, ...]] = ContextVar("entered_devices", default=())


def enter(variable: ContextVar[tuple[T, ...]], scope: T) -> None:
    variable.set((*variable.get(), scope))


def leave(variable: ContextVar[tuple[T, ...]], scope: T) -> None:
    """A generator may leave its scope out of turn, so this need not be the innermost."""
    stack = variable.get()
    for depth in reversed(range(len(stack))):
        if stack[depth] is scope:
            variable.set(stack[:depth] + stack[depth + 1 :])
            return


def refuse_in_recording(action: str) -> None:
    if _core.is_recording():
        raise ArgumentError(f"cannot {action} inside `with sarek.record()`, where nothing runs")


def _leave_all() -> None:
    entered_devices.set(())
    _core.entered_streams.set(())
    _core.entered_fuse_scopes.set(())
    _core.entered_recordings.set(())


os.register_at_fork(after_in_child=_leave_all)
