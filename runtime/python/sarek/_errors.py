"""The package's exceptions."""


class Error(Exception):
    """Any failure of Sarek's. All objects stay usable after one."""


class ArgumentError(Error, TypeError, ValueError):
    """A wrong type, value, shape or device. The call did nothing."""


class NotFoundError(Error, LookupError):
    """There is no such device, file, kernel or variable."""


class CompileError(Error):
    """A source is malformed. The message has the compiler's diagnostics."""


class UnsupportedError(Error):
    """The request is valid, but beyond Sarek or the device."""


class OutOfMemoryError(Error, MemoryError):
    """The device's memory ran out."""


class KernelError(Error):
    """A kernel failed an assertion, or went wrong as it ran. The next wait raises this, once."""


# In the order of the library's ErrorCode.
_BY_CODE = (
    ArgumentError,
    NotFoundError,
    CompileError,
    UnsupportedError,
    OutOfMemoryError,
    KernelError,
    Error,
)
for _class in _BY_CODE:
    _class.__module__ = "sarek"

# The library's advice names its C++ API.
_IN_PYTHON = {
    "the buffer holds": "the array holds",
    "16-bit integers": "halves or 16-bit integers",
    "Buffer::as()": "Array.view()",
    "Local{bytes}": "sarek.Local(bytes)",
    "takes a buffer": "takes an array",
    "not a buffer": "not an array",
}


def from_library(code: int, message: bytes) -> Error:
    """The extension calls this for each error of the library's."""
    text = message.decode(errors="replace")
    if _BY_CODE[code] is ArgumentError:
        for cpp, python in _IN_PYTHON.items():
            text = text.replace(cpp, python)
    return _BY_CODE[code](text)
