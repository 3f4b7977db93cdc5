# lit supplies `config` and `lit_config`.
# ruff: noqa: F821
"""Run with `scripts/in-env lit -s test`; `-D build=DIR` tests another build's tools."""

import os
import sys
from pathlib import Path

import lit.formats

source = Path(__file__).resolve().parent
build = Path(lit_config.params.get("build", source.parent / "build")).resolve()

config.name = "Pumice"
config.test_format = lit.formats.ShTest()
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "numerics", "python", "unit"]
config.test_source_root = str(source)
config.test_exec_root = str(build / "test" / "lit")

config.environment["PATH"] = f"{build / 'bin'}{os.pathsep}{os.environ['PATH']}"
config.environment.update(
    (name, value)
    for name, value in os.environ.items()
    if name.startswith(("VK_", "LP_")) or name == "PYTHONPATH"
)
config.substitutions += [
    ("%inspect", f'"{sys.executable}" "{source}/Target/Inputs/show_module.py"'),
    ("%python", f'"{sys.executable}"'),
    ("%root", f'"{source.parent}"'),
]
