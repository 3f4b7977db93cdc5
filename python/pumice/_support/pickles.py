"""A pickle names the modules of its classes. These are the names that version 0.1.0 wrote."""

import sys

_MOVED = {
    "pumice._description": "pumice._run.description",
    "pumice._device": "pumice._run.device",
    "pumice._device_tensor": "pumice._run.device_tensor",
    "pumice._executable": "pumice._run.executable",
    "pumice._module": "pumice._run.module",
    "pumice._quantize": "pumice._run.description",
}


def register_old_names() -> None:
    sys.modules.update({old: sys.modules[new] for old, new in _MOVED.items()})
