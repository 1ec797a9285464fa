"""Compiling sources, and their kernels."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from numpy.typing import DTypeLike

from . import _core, _layouts
from ._arrays import Array
from ._devices import Device, resolve
from ._errors import ArgumentError, CompileError, NotFoundError
from ._layouts import ShapeLike
from ._streams import Stream

Path = str | os.PathLike[str]
Extents = int | Sequence[int]

# In the order of the library's enumerators.
_LANGUAGES = ("cuda", "opencl", "ir")
_COMMENTS = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_OPENCL_KERNEL = re.compile(r"\b__kernel\b|\bkernel\s+(void|__attribute__)\b")


class Kernel(_core.Kernel):
    """A kernel on a device. `kernel[groups, threads](arguments...)` queues a launch.

    The extents are integers, or tuples of up to three. A Stream and a count of dynamic shared bytes
    may follow them, in either order. A kernel may outlive its module.
    """

    device: Device

    def __init__(self, module: Module, name: str) -> None:
        """Not for programs to call."""
        super().__init__(module._handle, name)
        self.device = module._device

    @property
    def name(self) -> str:
        """As in its source."""
        return self._name()

    @property
    def parameters(self) -> tuple[str, ...]:
        """Their names."""
        return tuple(self._parameter_names())

    @property
    def shared_bytes(self) -> int:
        """Of its static shared arrays."""
        return self._shared_bytes()

    def __call__(
        self,
        *launch: Any,
        shared_mem: int = 0,
        stream: Stream | None = None,
        **named: Any,
    ) -> None:
        """`kernel(grid, block, args)` launches as CuPy's RawKernel does, also by those names."""
        if named:
            rest = ("grid", "block", "args")[len(launch) :]
            launch = (*launch, *(named.pop(name) for name in rest if name in named))
        if named or len(launch) != 3 or not isinstance(launch[2], tuple | list):
            raise ArgumentError(
                f"a launch is written {self.name}[groups, threads](arguments), or "
                f"{self.name}(groups, threads, (arguments,))"
            )
        groups, threads, arguments = launch
        self[groups, threads, stream, shared_mem](*arguments)

    def forall(self, count: int, threads: int = 256) -> _core.Launcher:
        """With the fewest groups that give each of `count` elements a thread, as in Numba."""
        count, threads = _layouts.to_extents((count, threads))
        if count < 0 or threads < 1:
            raise ArgumentError(f"groups of {threads} threads cannot cover {count} elements")
        return self[-(-count // threads), threads]

    def over(self, size: Extents, offset: Extents = 0) -> _core.Launcher:
        """With exactly so many threads, in groups that Sarek chooses, as OpenCL's global size."""
        return self._over(size, offset)

    def keep_unfused(self) -> None:
        """From now on it fuses with nothing."""
        self._keep_unfused()

    def __repr__(self) -> str:
        return f"<sarek.Kernel {self.name}({', '.join(self.parameters)}) on {self.device.name!r}>"


class Module:
    """The kernels of one source: `module.scale`, or `module["space::scale<float, 4>"]`.

    Iterating gives their names. A kernel hides a method or property of its name, so that every
    kernel can be an attribute; `Module.variable(module, ...)` still reaches that.
    """

    def __init__(self, handle: _core.Module, device: Device) -> None:
        """Not for programs to call."""
        self._handle = handle
        self._device = device
        self._kernels: dict[str, Kernel] = {}
        for name in {"variable", "ir_text"}.intersection(self):
            setattr(self, name, self[name])

    def __getitem__(self, name: str) -> Kernel:
        """By its name in C++, which may be that of a template's instance or of an overload."""
        if not isinstance(name, str):
            raise ArgumentError(f"a kernel's name is a string, not {name!r}")
        if name not in self._kernels:
            self._kernels.setdefault(name, Kernel(self, name))
        return self._kernels[name]

    def __getattr__(self, name: str) -> Kernel:
        # Tools probe for such names, and a miss would cost a run of the compiler.
        if name.startswith("_") and (name == "_handle" or name not in self):
            raise AttributeError(name)
        try:
            kernel = self[name]
        except NotFoundError as error:
            raise AttributeError(str(error)) from None
        setattr(self, name, kernel)  # The next launch then costs no call.
        return kernel

    def __iter__(self) -> Iterator[str]:
        return iter(self._handle.kernel_names())

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *filter(str.isidentifier, self)})

    def variable(self, name: str, dtype: DTypeLike, shape: ShapeLike = -1) -> Array:
        """The memory of a __device__ or __constant__ variable, as an array."""
        memory = self._handle.variable(name)
        size = memory._size_bytes()
        as_bytes = Array(memory, self._device, (size,), _layouts.to_dtype("uint8"))
        return as_bytes.view(dtype).reshape(shape)

    def ir_text(self) -> str:
        """Its kernels as IR, which compile() takes on any device."""
        return self._handle.ir_text()

    def __repr__(self) -> str:
        return f"<sarek.Module of {', '.join(self)} on {self._device.name!r}>"


def compile(
    source: Path,
    *,
    language: Literal["cuda", "opencl", "ir"] | None = None,
    defines: Mapping[str, object] | Sequence[str] = (),
    include_dirs: Sequence[Path] = (),
    headers: Mapping[str, str] | None = None,
    options: str | Sequence[str] = (),
    device: Device | str | None = None,
) -> Module:
    """Reads CUDA C++, OpenCL C or Sarek's IR, as text or from a file, for a device.

    A string is a path if it names a file, or looks like a file's name. Without `language`, the
    extension tells it, and text is CUDA unless it has OpenCL's `kernel` and no `__global__`.

    `defines` are as after -D, or a mapping from names to values. `headers` has texts, by the name
    that an include gives. `options` are as nvcc or clBuildProgram takes them.
    """
    if not isinstance(source, str | os.PathLike):
        raise ArgumentError(f"a source is text or a path, not {type(source).__name__}")
    if language is not None and language not in _LANGUAGES:
        raise ArgumentError(f"language must be one of {_LANGUAGES}, not {language!r}")
    text = source if isinstance(source, str) and not _is_path(source) else None
    known = language if text is None else language or _language_of(text)
    if isinstance(defines, Mapping):
        defines = [_definition(name, value) for name, value in defines.items()]
    if not isinstance(options, str):
        options = " ".join(_strings("options", options))
    if isinstance(include_dirs, str | os.PathLike):
        include_dirs = [include_dirs]
    headers = dict(headers or {})
    _strings("headers", [*headers, *headers.values()])
    device = resolve(device)
    handle = _core.Module(
        device._handle,
        os.fsencode(source) if text is None else text.encode(errors="surrogateescape"),
        text is None,
        None if known is None else _LANGUAGES.index(known),
        _strings("defines", defines),
        [os.fsencode(folder) for folder in include_dirs],
        headers,
        options,
    )
    # A CUDA source may hold any host code, so the library takes what is no source at all for that.
    if not handle.kernel_names():
        raise CompileError(f"found no complete kernel in {os.fspath(source)[:80]!r}")
    return Module(handle, device)


def _is_path(source: str) -> bool:
    return re.fullmatch(r"[^\n{;#]*\.\w+", source) is not None or os.path.isfile(source)


def _language_of(text: str) -> str:
    if text.lstrip().startswith("sarek_ir"):
        return "ir"
    code = _COMMENTS.sub(" ", text)
    return "opencl" if "__global__" not in code and _OPENCL_KERNEL.search(code) else "cuda"


def _definition(name: str, value: object) -> str:
    # The preprocessor would take Python's `True` for 0.
    return name if value is None else f"{name}={int(value) if isinstance(value, bool) else value}"


def _strings(what: str, given: Sequence[str]) -> list[str]:
    if isinstance(given, str):
        return [given]
    if not isinstance(given, Sequence) or not all(isinstance(each, str) for each in given):
        raise ArgumentError(f"{what} must hold strings, not {given!r}")
    return list(given)
