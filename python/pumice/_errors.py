"""Every failure, by cause."""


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


class CompileError(Error):
    """The compiler refused the model, or could not be run."""
