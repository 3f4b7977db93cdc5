"""Every failure, by cause."""

from collections.abc import Iterator
from contextlib import contextmanager


class Error(Exception):
    """Anything that Pumice could not do."""


class ArgumentError(Error):
    """An option is malformed, missing, or does not fit the model."""


class FileError(Error):
    """A file could not be read or written."""


class ModelError(Error):
    """The model breaks the rules of its format."""


class UnsupportedError(Error):
    """The model is valid, but needs something that Pumice lacks."""


class NeedsValuesError(UnsupportedError):
    """The model can be compiled only for given values of `inputs`, which act as shapes or axes."""

    def __init__(self, message: str, inputs: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.inputs = inputs


class NeedsBoundsError(UnsupportedError):
    """Sizes depend on data, and have no bounds. `guesses` has a first MIN and MAX for each."""

    def __init__(self, message: str, guesses: dict[str, tuple[int, int]] | None = None) -> None:
        super().__init__(message)
        self.guesses = guesses or {}


class CompileError(Error):
    """The compiler refused the model, or could not be run."""


class CompilerCrashError(CompileError):
    """The compiler gave no verdict on the model, so nothing should be tried in its place."""


class ExecutionError(Error):
    """A kernel met a bad index in its data."""


class DeviceError(Error):
    """The device or its driver failed, or validation found a fault."""


class NoDeviceError(DeviceError):
    """There is no Vulkan driver, or no such device."""


class OutOfMemoryError(DeviceError):
    """The device has no room for the module or the session."""


class DeviceLostError(DeviceError):
    """The device was reset or removed. Load the module again."""


class OverflowWarning(RuntimeWarning):
    """A run narrowed a finite value to an infinity, at `nodes`. Its results may be wrong."""

    def __init__(self, message: str, nodes: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.nodes = nodes


@contextmanager
def concerning(subject: str, *kinds: type[Error]) -> Iterator[None]:
    """Starts the message of an error with its subject. `kinds` limits that to some errors."""
    caught = kinds or Error
    try:
        yield
    except caught as error:
        raise type(error)(f"{subject}: {error}") from None


@contextmanager
def reading(path: object) -> Iterator[None]:
    """Makes the system's failure to read `path` a `FileError`."""
    try:
        yield
    except OSError as error:
        raise FileError(f"cannot read {path}: {error.strerror}") from error
