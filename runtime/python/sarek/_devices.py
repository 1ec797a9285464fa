"""Devices, and which of them is the current one."""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from . import _core, _scopes
from ._errors import ArgumentError

if TYPE_CHECKING:
    from ._streams import Stream

# In the order of the library's enumerators.
_CONTRACTIONS = ("source", "off", "driver")
_COMPILATIONS = (None, "background", "synchronous", "frozen")


@dataclass(frozen=True)
class DeviceInfo:
    """A device and its limits. If it is not available, the description says why."""

    name: str
    description: str
    available: bool
    is_gpu: bool
    memory_bytes: int
    multiprocessors: int
    compute_capability: int
    max_group_threads: int
    max_threads: tuple[int, int, int]
    max_groups: tuple[int, int, int]
    max_shared_bytes: int


def devices() -> list[DeviceInfo]:
    """The devices, best first, and then the back ends that are not available."""
    return [DeviceInfo(*fields) for fields in _core.list_devices()]


class Device:
    """A device, by a name such as "cpu" or "cuda:1".

    Without a name it is the one that SAREK_DEVICE names, or else the best GPU, or else the CPU.
    The same name and options give the same object, which lasts as long as the process. Other
    options give another device, with arrays of its own. `with device:` makes it the current one.

    `compilation` says when fused kernels are compiled, in place of SAREK_COMPILE. `contraction`
    says when a * b + c becomes one operation. `cpu_threads` is for "cpu"; 0 leaves it to Sarek.
    """

    info: DeviceInfo
    default_stream: Stream
    _handle: _core.Device
    _backend: str

    def __new__(
        cls,
        name: str = "",
        *,
        compilation: Literal["background", "synchronous", "frozen"] | None = None,
        contraction: Literal["source", "off", "driver"] = "source",
        cpu_threads: int = 0,
    ) -> Device:
        from ._streams import Stream  # That module imports this one.

        if not isinstance(name, str):
            raise ArgumentError(f"a device is a Device or a name such as 'cuda:0', not {name!r}")
        if not isinstance(cpu_threads, int) or not 0 <= cpu_threads < 2**32:
            raise ArgumentError(f"cpu_threads must be a count, not {cpu_threads!r}")
        options = (
            _choice("contraction", contraction, _CONTRACTIONS),
            _choice("compilation", compilation, _COMPILATIONS),
            cpu_threads,
        )
        key = (name.removesuffix(":0") or name, options)
        with _registry.lock:
            if key not in _registry.opened:
                self = super().__new__(cls)
                self._handle = _core.Device(name, *options)
                self.info = DeviceInfo(*self._handle.info())
                self._backend = self.info.name.partition(":")[0]
                self.default_stream = Stream(self)
                own_key = (self.info.name.removesuffix(":0"), options)
                _registry.opened[key] = _registry.opened.setdefault(own_key, self)
            return _registry.opened[key]

    @property
    def name(self) -> str:
        """Such as "cpu" or "cuda:1"."""
        return self.info.name

    def use(self) -> None:
        """Makes it the current device of all threads, wherever no `with` names another."""
        _registry.default = self

    def synchronize(self) -> None:
        """Waits for the work of all its streams, and raises what went wrong in it."""
        _scopes.refuse_in_recording("wait")
        _core.finish_all_streams(self._handle)

    def wait_for_background(self) -> None:
        """Waits for the fused kernels that are being proved and compiled in the background."""
        self._handle.wait_for_background()

    def __enter__(self) -> Device:
        _scopes.enter(_scopes.entered_devices, self)
        return self

    def __exit__(self, *exception: object) -> None:
        _scopes.leave(_scopes.entered_devices, self)

    def __reduce__(self) -> str:
        raise ArgumentError("a Device cannot be pickled or copied; pass its name")

    def __repr__(self) -> str:
        return f"sarek.Device({self.name!r})"


class _Registry:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """A forked child has none of the threads of its parent's devices."""
        self.lock = threading.RLock()
        self.opened: dict[tuple[str, tuple[int, int, int]], Device] = {}
        self.default: Device | None = None


_registry = _Registry()
os.register_at_fork(after_in_child=_registry.forget)


def _choice(what: str, value: str | None, choices: tuple[str | None, ...]) -> int:
    if value not in choices:
        raise ArgumentError(f"{what} must be one of {choices}, not {value!r}")
    return choices.index(value)


def current_device() -> Device:
    """That of the innermost `with` of a device or stream, or of Device.use(), or else Device()."""
    if entered := _scopes.entered_devices.get():
        innermost: Device = entered[-1]
        return innermost
    if _registry.default is None:
        _registry.default = Device()
    return _registry.default


def resolve(device: Device | str | None) -> Device:
    """What a `device=` argument stands for."""
    if device is None:
        return current_device()
    return device if isinstance(device, Device) else Device(device)


def synchronize() -> None:
    """Waits for all work on the current device, and raises what went wrong in it."""
    current_device().synchronize()
