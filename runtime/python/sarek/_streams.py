"""Streams, events and fuse()."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from . import _core, _scopes
from ._devices import Device, resolve
from ._errors import ArgumentError


class Stream(_core.Stream):
    """Work that runs as if in order, and whose launches can fuse. `with stream:` makes it current.

    Streams that use one array do so in the order of the calls, without events. Dropping a stream
    does not wait for it. `window` is how many launches may wait to be fused; with 0, none do.

    `native` is a CUstream, hipStream_t or cl_command_queue to work on, which must then last as long
    as the process.
    """

    device: Device

    def __init__(
        self,
        device: Device | str | None = None,
        *,
        window: int = 256,
        native: int | None = None,
    ) -> None:
        for name, value in (("window", window), ("native", native or 0)):
            if not isinstance(value, int) or not 0 <= value < 2**64:
                raise ArgumentError(f"{name} must be an integer of at least 0, not {value!r}")
        self.device = resolve(device)
        self._handle = native
        super().__init__(self.device._handle, window, native)

    @property
    def native(self) -> int:
        """Its CUstream, hipStream_t or cl_command_queue. Launches reach that only when issued."""
        if self._handle is None:
            self._handle = self._native()
        return self._handle

    def flush(self) -> None:
        """Issues the launches that wait to be fused. On the CPU that also runs them."""
        self._flush()

    def synchronize(self) -> None:
        """Waits for its work, and raises what went wrong in it."""
        _scopes.refuse_in_recording("wait")
        self._finish()

    def done(self) -> bool:
        """Whether all its work is done. Asking has the work issued, and does not wait."""
        return self._is_idle()

    def record(self) -> Event:
        """A new event at this point of its work."""
        return Event().record(self)

    def wait_event(self, event: Event) -> None:
        """Its later work comes after the event, which may be of any device. Returns at once."""
        if not isinstance(event, Event):
            raise ArgumentError(f"a stream waits for an Event, not for {type(event).__name__}")
        _scopes.refuse_in_recording("wait for an event")
        if event._point is not None:
            self._wait(event._point)

    def __enter__(self) -> Stream:
        _scopes.enter(_scopes.entered_devices, self.device)
        _scopes.enter(_core.entered_streams, self)
        return self

    def __exit__(self, *exception: object) -> None:
        _scopes.leave(_core.entered_streams, self)
        _scopes.leave(_scopes.entered_devices, self.device)

    def __repr__(self) -> str:
        return f"<sarek.Stream on {self.device.name!r}>"


def current_stream(device: Device | str | None = None) -> Stream:
    """That of the innermost `with stream:` if it is on the device, or else the default one."""
    device = resolve(device)
    entered = _core.entered_streams.get()
    if entered and isinstance(innermost := entered[-1], Stream) and innermost.device is device:
        return innermost
    return device.default_stream


class Event:
    """A point in a stream's work, with its time. Recording one ends no fusion."""

    def __init__(self) -> None:
        self._point: _core.Event | None = None

    def record(self, stream: Stream | None = None) -> Event:
        """Moves it to the present end of a stream, by default the current one. Returns it."""
        if stream is not None and not isinstance(stream, Stream):
            raise ArgumentError(f"an event is recorded on a Stream, not {type(stream).__name__}")
        _scopes.refuse_in_recording("record an event")
        self._point = (stream or current_stream())._mark()
        return self

    def done(self) -> bool:
        """Whether the work before it is done. Asking has the work issued, and does not wait."""
        return self._point is None or self._point.done()

    def synchronize(self) -> None:
        """Waits for the work before it, and raises what went wrong in it."""
        if self._point is not None:
            self._point.wait()

    def elapsed_time(self, end: Event) -> float:
        """The device's milliseconds from this event to a later one. Waits for both."""
        if not isinstance(end, Event) or self._point is None or end._point is None:
            raise ArgumentError("a time lies between two events that have been recorded")
        end._point.wait()
        self._point.wait()
        return 1000 * end._point.seconds_since(self._point)


@contextmanager
def fuse() -> Iterator[None]:
    """Lets launches on other libraries' arrays wait to be fused, until the block ends.

    Inside it, nothing but Sarek may read or write those arrays. When it ends, those launches are
    done. Time alone issues nothing meanwhile, so launch counts repeat.
    """
    scope = _core.FuseScope()
    _scopes.enter(_core.entered_fuse_scopes, scope)
    waits = True
    try:
        yield
    except KeyboardInterrupt:
        waits = False  # The user has given up on that work.
        raise
    finally:
        _scopes.leave(_core.entered_fuse_scopes, scope)
        scope.close(waits)
