"""Runs samples from PyTorch's own table of operators, OpInfo, beside PyTorch.

    python -m support.opinfo [--samples N] [--seed N] [--jobs N] [OPERATOR...]

prints each sample that does not pass, and how many operators do. Run it in test/.
"""

import argparse
import collections
import concurrent.futures
import contextlib
import functools
import io
import logging
import multiprocessing
import random
import sys
import warnings
from dataclasses import dataclass
from typing import Any, NamedTuple
from unittest import mock

import torch
from torch.testing._internal import common_methods_invocations as opinfo
from torch.utils import _pytree

import pumice
from pumice._onnx.importer import ImportOptions
from pumice._torch.export import Flat
from pumice._torch.inputs import Example
from pumice._torch.model import TorchModel
from pumice._torch.traces import ModelTraces
from pumice._torch.user_operators import UserOperators

OPERATORS = {operator.full_name: operator for operator in opinfo.op_db}
DTYPES = (torch.float32, torch.int64, torch.bool)
TOLERANCE = 2e-4
BATCH = 40
# Names that begin so give whatever was in memory, or random numbers.
UNREPEATABLE = ("bernoulli", "empty", "new_empty", "rand", "resize_")
# PyTorch does not say which of several equal elements these point to.
ANY_OF_EQUALS = ("argsort", "kthvalue", "median", "mode", "nanmedian", "sort", "topk")


@dataclass(eq=False)
class Sample:
    operator: Any
    dtype: Any
    number: int
    leaves: list
    structure: Any
    has_ties: bool = False
    expected: list = None
    verdict: str = ""
    """Is "right", "refused" or "wrong" after `judge`."""
    detail: str = ""

    @property
    def tensors(self):
        return [x.detach().contiguous().clone() for x in self.leaves if torch.is_tensor(x)]

    def call(self, tensors):
        pending = iter(tensors)
        leaves = [next(pending) if torch.is_tensor(x) else x for x in self.leaves]
        arguments, keywords = _pytree.tree_unflatten(leaves, self.structure)
        # OpInfo seeds the generator around some calls, which a trace cannot follow.
        with mock.patch.object(opinfo, "wrapper_set_seed", lambda op, *a, **k: op(*a, **k)):
            results = _pytree.tree_leaves(self.operator(*arguments, **keywords))
        results = [x if torch.is_tensor(x) else torch.full((), x) for x in results if x is not None]
        if self.has_ties and self.operator.name == "argsort":
            return [arguments[0].gather(keywords.get("dim", [*arguments, -1][1]), results[0])]
        return results[:1] if self.has_ties else results

    def __str__(self):
        shown = [list(x.shape) if torch.is_tensor(x) else x for x in self.leaves]
        return f"{self.operator.full_name} {self.dtype} #{self.number} {shown}: {self.detail}"


def draw_samples(operator, count, seed):
    """For each type, samples whose results are real, dense and deterministic.

    They are drawn at random, but with the seed 0 the first is OpInfo's first.
    """
    samples = []
    if operator.name.startswith(UNREPEATABLE):
        return samples
    for dtype in (x for x in DTYPES if x in operator.supported_dtypes("cpu")):
        torch.manual_seed(seed)
        given = list(enumerate(operator.sample_inputs("cpu", dtype)))
        kept, rest = given[: seed == 0], given[seed == 0 :]
        order = kept + random.Random(f"{seed} {dtype}").sample(rest, len(rest))
        usable = filter(None, (_as_sample(operator, dtype, *item) for item in order))
        samples += [x for x, _ in zip(usable, range(count or len(given)), strict=False)]
    return samples


def _as_sample(operator, dtype, number, given):
    arguments = ((given.input, *given.args), given.kwargs)
    leaves, structure = _pytree.tree_flatten(arguments, lambda x: isinstance(x, torch.Size))
    sample, before = Sample(operator, dtype, number, leaves, structure), torch.get_rng_state()
    if operator.name in ANY_OF_EQUALS and not given.kwargs.get("stable"):
        sample.has_ties = given.input.nan_to_num().unique().numel() < given.input.numel()
    try:
        sample.expected = sample.call(sample.tensors)
    except Exception:
        return None
    is_plain = all(x.layout == torch.strided and not x.is_complex() for x in sample.expected)
    is_repeatable = torch.equal(before, torch.get_rng_state())
    return sample if sample.expected and is_plain and is_repeatable else None


def judge(samples, **options):
    """Compiles the samples as one model, to save time. Each has outputs of its own there."""
    try:
        held, inputs = _export(samples)
    except pumice.UnsupportedError as error:
        _blame(samples, "refused", error, lambda half: judge(half, **options))
        return
    outputs = {x: [f"s{i}.{j}" for j in range(len(x.expected))] for i, x in enumerate(samples)}
    for sample in (x for x in samples if not x.verdict):
        try:
            held.to_ir(ImportOptions(outputs=outputs[sample]))
        except Exception as error:
            is_refusal = isinstance(error, pumice.UnsupportedError)
            sample.verdict, sample.detail = (
                "refused" if is_refusal else "wrong",
                str(error) if is_refusal else repr(error),
            )

    def run(group):
        ir = held.to_ir(ImportOptions(outputs=[name for x in group for name in outputs[x]]))
        try:
            module = pumice.compile(ir, cache=False, progress=False, target="portable", **options)
            results = module.run({x.name: inputs[x.name].clone() for x in module.inputs})
        except pumice.Error as error:
            _blame(group, "wrong", error, run)
            return
        for sample in group:
            found = [torch.from_dlpack(results[name]) for name in outputs[sample]]
            sample.detail = _find_difference(found, sample.expected)
            sample.verdict = "wrong" if sample.detail else "right"

    if accepted := [x for x in samples if not x.verdict]:
        run(accepted)


def _blame(samples, verdict, error, retry):
    """Halves a group that fails as a whole."""
    if len(samples) == 1:
        samples[0].verdict, samples[0].detail = verdict, str(error)
    else:
        retry(samples[: len(samples) // 2])
        retry(samples[len(samples) // 2 :])


def _export(samples):
    def model(tensors):
        results = {"any": torch.zeros(1)}
        for i, sample in enumerate(samples):
            try:
                results[f"s{i}"] = sample.call([x.clone() for x in tensors[i]])
            except Exception as error:
                refuse(i, f"PyTorch could not export it: {error}")
        return results

    # A trace restores the objects that its model holds, but does not look into functions.
    def refuse(i, reason):
        failures[i] = reason

    failures, operators = {}, UserOperators({})
    example = Example(model, [[x.tensors for x in samples]])
    with contextlib.redirect_stderr(io.StringIO()):
        traces = ModelTraces(Flat(model, example), (), operators, False)
    for i, reason in failures.items():
        samples[i].verdict, samples[i].detail = "refused", reason
    return TorchModel(traces, {}, operators), example.tensors


def _find_difference(found, expected):
    for got, want in zip(found, expected, strict=True):
        margin = max(TOLERANCE, 4 * torch.finfo(want.dtype).eps) if want.is_floating_point() else 0
        try:
            torch.testing.assert_close(got, want.cpu(), rtol=margin, atol=margin, equal_nan=True)
        except AssertionError as error:
            return str(error)
    return ""


class Result(NamedTuple):
    operator: str
    dtype: str
    verdict: str
    description: str


def run_operators(names, count, seed, validate):
    """`count` samples for each operator and type, or with None all of them."""
    logging.disable(logging.CRITICAL)
    torch.set_num_threads(1)
    device = pumice.Device(validate=validate, poison=validate)
    with warnings.catch_warnings(action="ignore"):
        samples = [x for name in names for x in draw_samples(OPERATORS[name], count, seed)]
        for start in range(0, len(samples), BATCH):
            judge(samples[start : start + BATCH], device=device)
    return [Result(x.operator.full_name, str(x.dtype), x.verdict, str(x)) for x in samples]


def sweep(names, count, seed, validate, jobs):
    """Yields the results as they are found."""
    size = max(BATCH // (count or BATCH), 1)
    groups = [names[start : start + size] for start in range(0, len(names), size)]
    run = functools.partial(run_operators, count=count, seed=seed, validate=validate)
    with concurrent.futures.ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn")) as pool:
        for results in (pool.map if jobs > 1 else map)(run, groups):
            yield from results


def count_passing(results):
    """The operators whose samples are all right, and all operators."""
    verdicts = collections.defaultdict(set)
    for result in results:
        verdicts[result.operator].add(result.verdict)
    return sum(x == {"right"} for x in verdicts.values()), len(verdicts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", default=list(OPERATORS))
    parser.add_argument("--samples", type=int, help="for each operator and type (default: all)")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--some", type=int, metavar="N", help="only so many operators, at random")
    parser.add_argument("--validate", action="store_true")
    options = parser.parse_args()
    names = options.operators
    names = random.Random(options.seed).sample(names, options.some) if options.some else names
    results = []
    for result in sweep(names, options.samples, options.seed, options.validate, options.jobs):
        results.append(result)
        if result.verdict != "right":
            print(result.verdict, " ".join(result.description.split())[:500], flush=True)
    print(dict(collections.Counter(x.verdict for x in results)))
    groups = {str(dtype): [x for x in results if x.dtype == str(dtype)] for dtype in DTYPES}
    for name, group in {**groups, "all types": results}.items():
        print("{}: {} of {} operators pass on every sample".format(name, *count_passing(group)))
    return any(x.verdict == "wrong" for x in results)


if __name__ == "__main__":
    sys.exit(main())
