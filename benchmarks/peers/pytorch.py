"""PyTorch on CUDA, which calls cuBLAS, cuDNN and its own int4 kernel, timed as graph replays."""

import functools
import math
import statistics
import time
from collections.abc import Callable
from typing import Any

import operations as ops
from cases import Case, list_layers, list_tensors
from commands import Failure
from job import Job, Measurement
from operations import Operation
from peers.base import KernelRunner

type Call = Callable[[], Any]

# As in pumice-run.
BATCHES, BATCH_MICROSECONDS = 7, 4000
MAX_ROUNDS = 500
MAX_FLASH_DEPTH = 256


@functools.cache
def load_torch() -> Any:
    """Imported late, because it is slow to load and may not be installed."""
    try:
        import torch
        import torch.nn.attention
    except ImportError as error:
        raise Failure("import torch", str(error), absent=True) from error
    if not torch.cuda.is_available():
        raise Failure("torch.cuda.is_available()", "PyTorch has no CUDA device", absent=True)
    torch.backends.cudnn.benchmark = True
    # Otherwise f32 operands are rounded to 10 bits.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    return torch


def bind_int4(torch: Any, codes: Any, scales: Any, group: int) -> Callable[[Any], Any]:
    """The int4 kernel takes only bf16, and the even code in a byte's high nibble."""
    codes = codes.view(torch.uint8)
    packed = torch._convert_weight_to_int4pack(codes << 4 | codes >> 4, 8)
    scales_and_zeros = torch.stack([scales, torch.zeros_like(scales)], -1).bfloat16()
    return lambda x: torch._weight_int4pack_mm(x.contiguous(), packed, group, scales_and_zeros)


def attend(torch: Any, operands: list[Any], causal: bool) -> Any:
    """By FlashAttention-2, or for heads that it does not take by the memory-efficient kernel."""
    attention, fits = torch.nn.attention, operands[0].shape[-1] <= MAX_FLASH_DEPTH
    kinds = attention.SDPBackend
    with attention.sdpa_kernel(kinds.FLASH_ATTENTION if fits else kinds.EFFICIENT_ATTENTION):
        return torch.nn.functional.scaled_dot_product_attention(*operands, is_causal=causal)


def bind(torch: Any, operation: Operation, operands: list[Any]) -> Call:
    """Lays out constant weights as PyTorch prefers them, outside the call that is timed."""
    functional, (x, *rest) = torch.nn.functional, operands
    match operation:
        case ops.Product(constant=False):
            return lambda: x @ rest[0]
        case ops.Product():
            dense = functools.partial(functional.linear, x, rest[0].T.contiguous(), *rest[1:])
            return (lambda: functional.gelu(dense())) if operation.bias_gelu else dense
        case ops.Quantized():
            linear = bind_int4(torch, rest[0], rest[1], operation.group)
            return functools.partial(linear, x.bfloat16())
        case ops.Convolution(stride=stride, padding=padding):
            image = x.permute(0, 3, 1, 2)
            w = rest[0].permute(3, 0, 1, 2).contiguous().permute(0, 3, 1, 2)
            return lambda: functional.conv2d(image, w, None, stride, padding).permute(0, 2, 3, 1)
        case ops.Attention(causal=causal):
            return functools.partial(attend, torch, operands, causal)
        case ops.Polynomial():
            # PyTorch has no polyval, so this is one kernel for each step of Horner's rule.
            return lambda: functools.reduce(lambda y, c: torch.addcmul(c, y, x), rest[0].unbind())
        case ops.Copy():
            return functools.partial(torch.empty_like(x).copy_, x)
    raise TypeError(operation)


def capture(torch: Any, calls: list[Call], rounds: int) -> tuple[Any, list[Any]]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(rounds - 1):
            for call in calls:
                call()
        outputs = [call() for call in calls]
    return graph, outputs


def replay(torch: Any, graph: Any) -> float:
    """Microseconds on the device. An untimed replay goes first, to hide the host's launch."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    graph.replay()
    start.record()
    graph.replay()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) * 1000


def time_calls(torch: Any, calls: list[Call], warmup: float) -> tuple[list[Any], list[float]]:
    """The calls' results, and the microseconds of a call in each batch."""
    # cuDNN searches, and cuBLAS allocates, on first use; neither can be captured.
    for call in calls:
        call()
    torch.cuda.synchronize()
    trial, _ = capture(torch, calls, 2)
    rounds = min(math.ceil(2 * BATCH_MICROSECONDS / replay(torch, trial)), MAX_ROUNDS)
    graph, outputs = capture(torch, calls, rounds)
    deadline = time.perf_counter() + warmup
    while time.perf_counter() < deadline:
        replay(torch, graph)
    return outputs, [replay(torch, graph) / (rounds * len(calls)) for _ in range(BATCHES)]


class PyTorch(KernelRunner):
    name = "pytorch"

    @staticmethod
    def supports(case: Case[Operation]) -> bool:
        return not isinstance(case.work, ops.MultiplyAdd | ops.IntegerProduct)

    def __init__(self, job: Job[Operation]) -> None:
        if job.device.software:
            raise Failure("torch.cuda", "CUDA cannot run on a software device", absent=True)
        super().__init__(job)
        self.torch = load_torch()

    def measure(self) -> dict[str, Measurement]:
        torch, folder = self.torch, self.job.folder
        loaded = {t: torch.from_numpy(t.load(folder)).cuda() for t in list_tensors(self.case)}
        calls = [bind(torch, self.work, [*map(loaded.get, x)]) for x in list_layers(self.case)]
        outputs, times = time_calls(torch, calls, self.options.warmup)
        arrays = [(y.float() if y.dtype == torch.bfloat16 else y).cpu().numpy() for y in outputs]
        libraries = f"CUDA {torch.version.cuda}, cuDNN {torch.backends.cudnn.version()}"
        version = f"{torch.__version__}, {libraries}, on {torch.cuda.get_device_name()}"
        details = {"min_us": min(times), "max_us": max(times)}
        return self.report(arrays, statistics.median(times), version, details)
