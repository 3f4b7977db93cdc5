"""Imports what needs the packages of an extra."""

from importlib import import_module
from typing import Any

from pumice._errors import UnsupportedError


def import_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise UnsupportedError(
            f"the package {error.name!r} is missing; install Pumice with the extra [{extra}]"
        ) from error
