"""The angles of rotary embeddings, and the ways in which models stretch them over more tokens."""

import math

import numpy as np

from pumice._errors import ModelError, UnsupportedError
from pumice._ir.text import F32, Array
from pumice._language.checkpoint import Config


def find_switch(rope: Config) -> int | None:
    """The length past which a whole sequence takes other angles, if there is one."""
    return int(_original_context(rope)) if _kind(rope) == "longrope" else None


def make_tables(rope: Config, depth: int, context: int) -> tuple[Array, Array]:
    """The cosines and sines of each position and pair.

    If the context reaches past the switch, the rows for longer sequences follow those for shorter.
    """
    switch = find_switch(rope)
    lengths = [switch, context] if switch is not None and switch < context else [context]
    scaled = [_find_frequencies(rope, depth, length) for length in lengths]
    angles = np.vstack([np.outer(np.arange(context), frequencies) for frequencies, _ in scaled])
    if not np.isfinite(angles).all():
        raise ModelError("the rope's settings give angles that are not finite")
    magnitude = scaled[0][1]
    return (magnitude * np.cos(angles)).astype(F32), (magnitude * np.sin(angles)).astype(F32)


def _find_frequencies(rope: Config, depth: int, length: int) -> tuple[Array, float]:
    """The radians that each pair turns for a token, and the factor on its length."""
    turned = rope.get("turned") or int(depth * (rope.get("partial_rotary_factor") or 1))
    if not 0 < turned <= depth or turned % 2:
        raise ModelError(f"cannot turn {turned} of a head's {depth} elements in pairs")
    frequencies = float(rope["rope_theta"]) ** -(np.arange(0, turned, 2) / turned)
    frequencies /= rope.get("divisors") or 1
    trained, original = rope["max_position_embeddings"], _original_context(rope)
    factor, magnitude = rope.get("factor") or trained / original, rope.get("attention_factor")
    match _kind(rope):
        case "default":
            return frequencies, 1
        case "dynamic" if length <= trained:
            return frequencies, 1
        case "dynamic":
            raise UnsupportedError(f"dynamic rope scaling is supported up to {trained} tokens")
        case "linear":
            return frequencies / factor, 1
        case "llama3":
            turns = frequencies * original / (2 * np.pi)
            band = [rope["low_freq_factor"], rope["high_freq_factor"]]
            return frequencies * np.interp(turns, band, [1 / factor, 1]), 1
        case "yarn":
            kept = np.interp(np.arange(turned // 2), _find_yarn_band(rope, turned), [1, 1 / factor])
            return frequencies * kept, magnitude or _find_yarn_magnitude(rope, factor)
        case "longrope":
            divisors = rope["long_factor" if length > original else "short_factor"]
            usual = math.sqrt(1 + math.log(max(factor, 1), original))
            return frequencies / divisors, magnitude or usual
        case kind:
            raise UnsupportedError(f"rope scaling of type {kind!r:.80} is not supported")


def _find_yarn_band(rope: Config, turned: int) -> list[float]:
    """The pairs between which frequencies go from unchanged to fully stretched."""

    def find_pair(turns: float) -> float:
        ratio = _original_context(rope) / (2 * math.pi * turns)
        return turned / 2 * math.log(ratio, rope["rope_theta"])

    first, last = find_pair(rope.get("beta_fast") or 32), find_pair(rope.get("beta_slow") or 1)
    if rope.get("truncate", True):
        first, last = math.floor(first), math.ceil(last)
    first, last = max(first, 0), min(last, turned - 1)
    return [first, max(last, first + 1e-3)]


def _find_yarn_magnitude(rope: Config, factor: float) -> float:
    growth = 0.1 * math.log(max(factor, 1))
    if rope.get("mscale") and rope.get("mscale_all_dim"):
        return float((1 + growth * rope["mscale"]) / (1 + growth * rope["mscale_all_dim"]))
    return 1 + growth


def _kind(rope: Config) -> str:
    return str(rope.get("rope_type") or rope.get("type") or "default")


def _original_context(rope: Config) -> float:
    return float(rope.get("original_max_position_embeddings") or rope["max_position_embeddings"])
