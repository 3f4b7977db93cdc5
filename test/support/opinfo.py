"""Runs samples from PyTorch's own table of operators, OpInfo, beside PyTorch.

    python -m support.opinfo [--samples N] [OPERATOR...]

prints each operator that does not pass, and how many do. Run it in test/.
"""

import argparse
import collections
import contextlib
import io
import logging
import random
import sys
import warnings
from dataclasses import dataclass
from typing import Any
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

DTYPES = (torch.float32, torch.int64, torch.bool)
TOLERANCE = 2e-4
BATCH = 24
# Their results hold whatever was in memory.
UNINITIALIZED = ("empty", "new_empty", "resize_", "resize_as_")
# PyTorch does not say which of several equal elements these point to.
ANY_OF_EQUALS = ("kthvalue", "median", "mode", "nanmedian", "topk")


@dataclass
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
        return results[:1] if self.has_ties else results

    def __str__(self):
        shown = [list(x.shape) if torch.is_tensor(x) else x for x in self.leaves]
        return f"{self.operator.full_name} {self.dtype} #{self.number} {shown}: {self.detail}"


def draw_samples(operator, count, seed=0):
    """For each type, the first sample and others at random, of those whose results are real,
    dense and deterministic."""
    samples = []
    if operator.name.startswith(UNINITIALIZED):
        return samples
    for dtype in (x for x in DTYPES if x in operator.supported_dtypes("cpu")):
        torch.manual_seed(seed)
        given = list(enumerate(operator.sample_inputs("cpu", dtype)))
        order = given[:1] + random.Random(seed).sample(given[1:], len(given[1:]))
        usable = filter(None, (_as_sample(operator, dtype, *item) for item in order))
        samples += [x for x, _ in zip(usable, range(count or len(given)), strict=False)]
    return samples


def _as_sample(operator, dtype, number, given):
    arguments = ((given.input, *given.args), given.kwargs)
    leaves, structure = _pytree.tree_flatten(arguments, lambda x: isinstance(x, torch.Size))
    sample, before = Sample(operator, dtype, number, leaves, structure), torch.get_rng_state()
    if operator.name in ANY_OF_EQUALS:
        sample.has_ties = given.input.nan_to_num().unique().numel() < given.input.numel()
    try:
        sample.expected = sample.call(sample.tensors)
    except Exception:
        return None
    is_plain = all(x.layout == torch.strided and not x.is_complex() for x in sample.expected)
    is_repeatable = torch.equal(before, torch.get_rng_state())
    return sample if sample.expected and is_plain and is_repeatable else None


def judge(samples, **options):
    """Compiles the samples as one model, which is halved for as long as it fails as a whole."""
    try:
        _judge_together(samples, options)
    except pumice.Error as error:
        left = [x for x in samples if not x.verdict]
        if len(left) == 1:
            is_refusal = isinstance(error, pumice.UnsupportedError)
            left[0].verdict, left[0].detail = "refused" if is_refusal else "wrong", str(error)
            return
        judge(left[: len(left) // 2], **options)
        judge(left[len(left) // 2 :], **options)


def _judge_together(samples, options):
    def model(tensors):
        results = {}
        for i, sample in enumerate(samples):
            try:
                results[f"s{i}"] = sample.call(tensors[i])
            except Exception as error:
                if len(samples) == 1:
                    raise
                failures.append((sample, error))
        return results or torch.zeros(1)

    failures, operators = [], UserOperators({})
    example = Example(model, [[x.tensors for x in samples]])
    with contextlib.redirect_stderr(io.StringIO()):
        held = TorchModel(ModelTraces(Flat(model, example), (), operators, False), {}, operators)
    for sample, error in failures:
        sample.verdict, sample.detail = "refused", f"PyTorch could not export it: {error}"
    outputs = {}
    for i, sample in enumerate(samples):
        names = [f"s{i}.{j}" for j in range(len(sample.expected))]
        try:
            if not sample.verdict:
                held.to_ir(ImportOptions(outputs=names))
                outputs[i] = names
        except pumice.UnsupportedError as error:
            sample.verdict, sample.detail = "refused", str(error)
    if not outputs:
        return
    ir = held.to_ir(ImportOptions(outputs=[name for names in outputs.values() for name in names]))
    module = pumice.compile(ir, cache=False, progress=False, target="portable", **options)
    results = module.run({x.name: example.tensors[x.name].clone() for x in module.inputs})
    for i, names in outputs.items():
        found = [torch.from_dlpack(results[name]) for name in names]
        samples[i].detail = _find_difference(found, samples[i].expected)
        samples[i].verdict = "wrong" if samples[i].detail else "right"


def _find_difference(found, expected):
    for got, want in zip(found, expected, strict=True):
        margin = max(TOLERANCE, 4 * torch.finfo(want.dtype).eps) if want.is_floating_point() else 0
        try:
            torch.testing.assert_close(got, want, rtol=margin, atol=margin, equal_nan=True)
        except AssertionError as error:
            return str(error)
    return ""


def sweep(operators, count, **options):
    """Yields the judged samples, several operators at a time."""
    pending = []
    with warnings.catch_warnings(action="ignore"):
        for operator in operators:
            pending += draw_samples(operator, count)
            while len(pending) >= BATCH or (pending and operator is operators[-1]):
                batch, pending = pending[:BATCH], pending[BATCH:]
                judge(batch, **options)
                yield from batch


def share_that_pass(samples):
    """Of the operators, by whether all of an operator's samples are right."""
    verdicts = collections.defaultdict(set)
    for sample in samples:
        verdicts[sample.operator.full_name].add(sample.verdict)
    return sum(x == {"right"} for x in verdicts.values()), len(verdicts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*")
    parser.add_argument("--samples", type=int, help="for each operator and type (default: all)")
    arguments = parser.parse_args()
    logging.disable(logging.CRITICAL)
    chosen = [x for x in opinfo.op_db if x.full_name in (arguments.operators or [x.full_name])]
    samples = []
    for sample in sweep(chosen, arguments.samples):
        samples.append(sample)
        if sample.verdict != "right":
            print(sample.verdict, " ".join(str(sample).split())[:400], flush=True)
    print(dict(collections.Counter(x.verdict for x in samples)))
    groups = {str(dtype): [x for x in samples if x.dtype == dtype] for dtype in DTYPES}
    for name, group in {**groups, "all types": samples}.items():
        print("{}: {} of {} operators pass on every sample".format(name, *share_that_pass(group)))
    return any(x.verdict == "wrong" for x in samples)


if __name__ == "__main__":
    sys.exit(main())
