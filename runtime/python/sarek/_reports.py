"""What a device has done, and why."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from . import _core
from ._devices import Device, resolve
from ._errors import ArgumentError


@dataclass(frozen=True)
class Statistics:
    """A device's totals, over all its streams. Fills and copies count as launches."""

    submitted: int
    """Launches that the program asked for."""
    issued: int
    """Launches that reached the device."""
    fused: int
    """Those among them that stand for several."""
    fallbacks: int
    """Fused kernels that failed to build or start, so that their members ran instead."""
    compilations: int
    proofs: int
    cache_hits: int
    allocated_bytes: int


def statistics(device: Device | str | None = None) -> Statistics:
    """The totals since the device was opened. Asking issues nothing."""
    return Statistics(*resolve(device)._handle.statistics())


@dataclass(frozen=True)
class Decision:
    """Why launches fused or did not. str() gives what SAREK_EXPLAIN=1 prints."""

    kernels: tuple[str, ...]
    fused: bool
    rule: str
    reason: str
    remedy: str
    """What change to the program could let them fuse, if any."""
    detail: str
    _text: str = field(repr=False)

    def __str__(self) -> str:
        return self._text


_explained: set[Device] = set()


@contextmanager
def explain(device: Device | str | None = None) -> Iterator[list[Decision]]:
    """`with sarek.explain() as decisions:` lists each distinct decision about the block's launches.

    It waits for the device as the block starts and ends, and fills the list at the end. By
    default proofs are made in the background, so a sequence has no decisions in its first passes;
    under SAREK_COMPILE=synchronous it has them at once.
    """
    device = resolve(device)
    device.synchronize()
    if device in _explained:
        raise ArgumentError(f"another explain() is under way on {device.name!r}")
    _explained.add(device)
    decisions: list[Decision] = []
    listener = _core.Listener(device._handle)
    try:
        yield decisions
        device.synchronize()
    finally:
        decisions.extend(Decision(*fields) for fields in listener.stop())
        _explained.remove(device)
