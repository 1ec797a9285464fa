"""Recording launches once, and replaying them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from . import _core, _scopes
from ._arrays import Array
from ._creation import asarray
from ._devices import Device, resolve
from ._errors import ArgumentError


class Recording(_core.Recording):
    """The launches, fills and copies of a `with sarek.record():` block, none of which ran in it.

    It keeps their arrays and kernels alive. A value that is set stays until it is set again.
    """

    def __init__(self, inputs: Sequence[Any], device: Device | str | None) -> None:
        """Not for programs to call."""
        arrays = [asarray(each, device=device, copy=False) for each in inputs]
        self.device = arrays[0].device if arrays else resolve(device)
        super().__init__(self.device._handle)
        self._inputs = arrays
        self._has_begun = False
        for array in arrays:
            self._add_input(array)

    def __enter__(self) -> Recording:
        if self._has_begun:
            raise ArgumentError("a recording is made once; sarek.record() starts another")
        _scopes.refuse_in_recording("start a recording")
        self._has_begun = True
        _scopes.enter(_scopes.entered_devices, self.device)
        _scopes.enter(_core.entered_recordings, self)
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        _scopes.leave(_core.entered_recordings, self)
        _scopes.leave(_scopes.entered_devices, self.device)
        self._end(kind is None)

    @property
    def launches(self) -> list[RecordedLaunch]:
        """Its launches of kernels, in order."""
        return [RecordedLaunch(self, *each) for each in enumerate(self._launch_names())]

    def replay(self, /, *inputs: Any, **numbers: float) -> None:
        """Runs it on the current stream.

        The arrays stand, for this replay, in place of those that record() was given. Each keyword
        sets the parameter of its name in all the launches that have such a number.
        """
        self._replay(self._bind(inputs), numbers, False)

    def prepare(self, /, *inputs: Any, **numbers: float) -> None:
        """Proves, compiles and allocates all that such a replay would, and runs nothing."""
        self._replay(self._bind(inputs), numbers, True)

    def _bind(self, inputs: Sequence[Any]) -> list[Array]:
        if not inputs:
            return []
        if len(inputs) != len(self._inputs):
            raise ArgumentError(
                f"record() was given {len(self._inputs)} arrays, so a replay takes as many or "
                f"none, but it got {len(inputs)}"
            )
        arrays = []
        for number, (given, recorded) in enumerate(zip(inputs, self._inputs, strict=True), 1):
            try:
                array = asarray(given, device=self.device, copy=False)
            except ArgumentError as error:
                raise ArgumentError(f"array {number}: {error}") from None
            if (array.shape, array.dtype) != (recorded.shape, recorded.dtype):
                raise ArgumentError(f"array {number} is {array!r}, in place of {recorded!r}")
            arrays.append(array)
        return arrays


class RecordedLaunch:
    """One launch of a recording. Its changes hold for all later replays."""

    def __init__(self, recording: Recording, index: int, name: str) -> None:
        """Not for programs to call."""
        self._recording = recording
        self._index = index
        self.name = name

    def set(self, /, **numbers: float) -> None:
        """Sets numbers, by the names of their parameters."""
        self._recording._set_numbers(self._index, numbers)

    def set_offset(self, parameter: str, elements: int) -> None:
        """Has a pointer start so many elements into the array that it was recorded with."""
        if elements < 0:
            raise ArgumentError(f"the offset of {parameter!r} is negative: {elements}")
        self._recording._set_offset(self._index, parameter, elements)

    def set_geometry(
        self, groups: int | Sequence[int], threads: int | Sequence[int], shared_bytes: int = 0
    ) -> None:
        """Sets what the brackets of a launch have."""
        self._recording._set_geometry(self._index, groups, threads, shared_bytes)

    def __repr__(self) -> str:
        return f"<sarek.RecordedLaunch {self._index} of {self.name}>"


def record(*inputs: Any, device: Device | str | None = None) -> Recording:
    """`with sarek.record(x, y) as step:` records the block's launches, in place of running them.

    A replay may put other arrays in place of `inputs`. An array that is made in the block, and is
    out of scope at its end, is a temporary of each replay.
    """
    return Recording(inputs, device)
