"""From a definition to a module on the device, by way of the cache."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pumice._compile.build import BuildOptions, build_once
from pumice._compile.compiler import CompileOptions
from pumice._errors import ArgumentError, OutOfMemoryError
from pumice._ir.text import F64, Array
from pumice._language.decoder import PAGE, SAMPLING_NODE, Capacity, count_pages, to_ir
from pumice._language.engine import describe_chunk
from pumice._language.keys import digest, list_code
from pumice._language.models import Llama
from pumice._language.pages import Prefix
from pumice._run.device import Device
from pumice._run.module import Module
from pumice._support.progress import step
from pumice._support.terminal import write_bytes

_CALIBRATION_WINDOW = 512
_MAX_CALIBRATION_TOKENS = 1 << 14


class Loader:
    def __init__(self, device: Device, precision: str, progress: bool | None) -> None:
        self._device, self._precision, self._progress = device, precision, progress

    def check_fit(self, model: Llama, capacity: Capacity, weights: int, work: int = 0) -> None:
        """`work` is the scratch memory, which is known only once the model is compiled."""
        token = 2 * model.layers * model.groups * model.depth
        cache = capacity.pages * PAGE * token * np.dtype(capacity.dtype).itemsize
        info = self._device.info
        if weights + cache + work <= info.memory_bytes:
            return
        scratch = f", {write_bytes(work)} of scratch memory" if work else ""
        is_the_cache = weights + work < info.memory_bytes
        remedy = "a shorter context or cache" if is_the_cache else "a smaller or a quantized model"
        raise OutOfMemoryError(
            f"the model does not fit: it needs {write_bytes(weights)} for weights{scratch} and "
            f"{write_bytes(cache)} for a cache of {capacity.pages * PAGE:,} tokens, and "
            f"{info.name!r} has {write_bytes(info.memory_bytes)}; use {remedy}"
        )

    def load(self, model: Llama, capacity: Capacity, *, observing: bool = False) -> Module:
        checkpoint = model.checkpoint
        wide = [*model.wide_nodes, *([] if observing else [SAMPLING_NODE])]
        keep_f32 = wide if self._precision == "f16" else []
        compiling = CompileOptions(["auto"], self._precision, keep_f32, device=self._device)
        # The module holds no weight, so it serves any files with the same layout.
        layout = [
            (name, x.encoding, x.shape, [(path.name, offset) for path, offset in x.places])
            for name, x in checkpoint.tensors.items()
        ]
        module = Module(
            build_once(
                lambda: to_ir(model, capacity, observing=observing),
                digest(checkpoint.config, checkpoint.is_gguf, layout, capacity, observing),
                list_code(),
                checkpoint.files,
                BuildOptions(compiling, progress=self._progress),
            )
        )
        needs = module.estimate_memory()
        caches = [x for x in module.states if x.name.startswith(("keys.", "values."))]
        cache = sum(math.prod(map(int, x.shape)) * x.dtype.itemsize for x in caches)
        self.check_fit(model, capacity, needs.module, max(needs.session, needs.loading) - cache)
        with step(f"loading {write_bytes(needs.module)}", self._progress):
            module.program  # noqa: B018 (loads it)
        return module

    def observe(self, model: Llama, capacity: Capacity, tokens: Sequence[int]) -> dict[str, Array]:
        """The sum of the squares of each linear layer's inputs, over windows of `tokens`."""
        if len(tokens) < 2:
            raise ArgumentError("the calibration text has fewer than two tokens")
        tokens = tokens[:_MAX_CALIBRATION_TOKENS]
        window = max(2, min(_CALIBRATION_WINDOW, capacity.context, len(tokens)))
        pages = count_pages(window)
        capacity = replace(capacity, context=window, chunk=window, batch=1, pages=pages)
        module, totals = self.load(model, capacity, observing=True), dict[str, Array]()
        with step("calibrating", self._progress):
            for start in range(0, len(tokens), window):
                prefix = Prefix(0, pages=list(range(pages)))
                inputs = describe_chunk(prefix, tokens[start : start + window], capacity)
                for name, squares in module.run(inputs, "prefill").items():
                    totals[name] = totals.get(name, 0) + squares.astype(F64)
        return totals
