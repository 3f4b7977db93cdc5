"""The suites of cases, and the choice among them."""

import fnmatch
from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from applications.suites import list_applications
from cases import Case, LanguageModel
from generation.suites import list_generation
from networks.suites import list_architectures, list_models, list_networks
from peers.suites import list_attention, list_main, list_sweep

LLAMA_FIELDS = "hidden_size intermediate_size num_attention_heads num_key_value_heads vocab_size"
LLAMA_SHAPES = {"8b": (4096, 14336, 32, 8, 128256), "tiny": (128, 256, 4, 2, 256)}


def list_language(options: Namespace) -> list[Case[LanguageModel]]:
    config: dict[str, Any] = {"model_type": "llama", "rope_theta": 5e5, "rms_norm_eps": 1e-5}
    shape = LLAMA_SHAPES["tiny" if options.small else options.shape]
    config |= dict(zip(LLAMA_FIELDS.split(), shape, strict=True))
    config["num_hidden_layers"] = options.layers
    return [Case(x, LanguageModel(x, config, options.context)) for x in ("prefill", "decode")]


SUITES: dict[str, Callable[[Namespace], list[Case[Any]]]] = {
    "main": lambda options: list_main(options.small),
    "sweep": lambda options: list_sweep(options.small),
    "attention": lambda options: list_attention(options.small),
    "models": lambda options: list_models(options.small),
    "networks": lambda options: list_networks(options.small),
    "architectures": lambda options: list_architectures(options.small),
    "language": list_language,
    "generation": list_generation,
    "applications": lambda options: list_applications(options.small, options.outlines),
}
# Other Vulkan engines take long to convert a model, so these suites have them only on request.
BESIDE_CUDA = {"networks", "architectures"}


def list_cases(options: Namespace) -> list[Case[Any]]:
    """Where suites share a name, the first has it."""
    cases: dict[str, Case[Any]] = {}
    for suite in options.suite:
        for case in SUITES[suite](options):
            cases.setdefault(case.name, replace(case, suite=suite))
    return list(cases.values())


def select(cases: list[Case[Any]], patterns: list[str]) -> list[Case[Any]]:
    """The cases that match, and those that their ratios need."""
    matched = [case for case in cases if any(fnmatch.fnmatch(case.name, p) for p in patterns)]
    needed = {case.target.case for case in matched if case.target}
    return [case for case in cases if case in matched or case.name in needed]
