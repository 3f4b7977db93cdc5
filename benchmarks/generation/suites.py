"""The rows of the suite `generation`."""

from argparse import Namespace
from dataclasses import replace

from cases import Case, Generation, GgufModel, Target

LLAMA = GgufModel("llama", "Q4_0", 32, 4096, 14336, 32, 8, 128, 128256)
QWEN = GgufModel("qwen3moe", "Q4_K", 48, 2048, 768, 32, 4, 128, 151936, experts=128, chosen=8)


def list_generation(options: Namespace) -> list[Case[Generation]]:
    q4_0, experts, short, long = LLAMA, QWEN, 512, 8192
    if options.small:
        q4_0 = GgufModel("llama", "Q4_0", 1, 256, 256, 4, 2, 64, 640)
        experts = replace(q4_0, architecture="qwen3moe", encoding="Q4_K", experts=4, chosen=2)
        short, long = 8, 80
    q4_k = replace(q4_0, encoding="Q4_K")
    rows = [
        ("q4_0_decode", Generation("decode", q4_0, short), 1.45, 2.0),
        ("q4_0_decode_long", Generation("decode", q4_0, long), 1.5, 2.0),
        ("q4_k_decode", Generation("decode", q4_k, short), 1.5, 2.1),
        ("q4_k_prefill", Generation("prefill", q4_k, short), 1.7, 2.6),
        ("q4_0_batch_8", Generation("decode", q4_0, short, sequences=8), 2.2, 3.5),
        ("q4_0_batch_32", Generation("decode", q4_0, short, sequences=32), 3.0, 5.0),
        ("experts_decode", Generation("decode", experts, short), 1.2, 1.8),
        ("experts_prefill", Generation("prefill", experts, short), 1.0, 1.6),
        ("no_matrices_decode", Generation("decode", q4_0, short, matrices=False), 1.2, 1.2),
        ("no_matrices_prefill", Generation("prefill", q4_0, short, matrices=False), 1.0, 1.0),
    ]
    cases = [
        Case(name, work, Target("llama.cpp", floor, goal, peer="llama.cpp", time="host_us"))
        for name, work, floor, goal in rows
    ]
    start = Target("seconds to the first token", 3, 1.5, figure="second_start_seconds")
    return [*cases, Case("second_start", Generation("start", q4_0, short), start)]
