"""From the pumice dialect to an executable, by way of the cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import _pumice
from pumice._compile.compiler import CompileOptions, run_compiler, spell_options
from pumice._compile.quantize import QuantizeOptions, quantize_module
from pumice._errors import ArgumentError
from pumice._ir.mapped import find_files
from pumice._ir.module import Module
from pumice._run.device import as_device
from pumice._run.executable import Executable
from pumice._support import cache
from pumice._support.files import scratch_folder
from pumice._support.progress import step


@dataclass(frozen=True)
class BuildOptions:
    compiling: CompileOptions
    cache: bool = True
    progress: bool | None = None
    quantizing: QuantizeOptions | None = None


def build(model: Module | Path, options: BuildOptions) -> Executable:
    """Compiles, through the cache unless `model` is a .mlir file, whose weights are unknown."""
    if options.quantizing:
        if isinstance(model, Path):
            raise ArgumentError("quantize applies to ONNX, PyTorch and built models, not to .mlir")
        with step("quantizing", options.progress):
            model = quantize_module(model, options.quantizing)
    with scratch_folder() as folder, step("compiling", options.progress):
        flags = spell_options(options.compiling, folder)
        if isinstance(model, Path):
            file = _compile(model, folder, flags, None)
            weight_files = [x for x in map(model.with_name, file.name_weight_files()) if x.exists()]
        else:
            weight_files = find_files(op for f in model.functions for op in f.operations())
            source = folder / "model.mlir"
            model.save(source)
            written = sorted(folder.glob("model.*"))
            entry = cache.entry_for(written, flags) if options.cache else None
            file = (entry and cache.look_up(entry)) or _compile(source, folder, flags, entry)
    return Executable(file, as_device(options.compiling.device), weight_files=weight_files)


def build_once(
    make: Callable[[], Module],
    key: str,
    code: Sequence[Path],
    weight_files: Sequence[Path],
    options: BuildOptions,
) -> Executable:
    """For a model that is slow to make. `key` and the files of `code` must decide all its IR."""
    with scratch_folder() as folder:
        flags = spell_options(options.compiling, folder)
        entry = cache.entry_for(code, [*flags, key])
        if not (file := cache.look_up(entry)):
            with step("compiling", options.progress):
                make().save(source := folder / "model.mlir")
                file = _compile(source, folder, flags, entry)
    return Executable(file, as_device(options.compiling.device), weight_files=weight_files)


def _compile(source: Path, folder: Path, flags: list[str], entry: Path | None) -> _pumice.File:
    output = folder / "model.pumice"
    run_compiler(source, output, flags)
    # The file stays mapped, and so readable, after it is moved or deleted.
    file = _pumice.File.open(output)
    if entry:
        cache.store(entry, output)
    return file
