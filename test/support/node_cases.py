"""The cases that the onnx package ships for its operators, run through `pumice.backend`."""

import functools
import pickle
import re
import warnings
from dataclasses import dataclass, replace

import numpy as np
import onnx
from onnx.backend.test.runner import Runner
from onnx.reference import ReferenceEvaluator

import pumice
import pumice.backend
from pumice._support.files import replacing
from support.tools import ROOT

PASSING_LIST = ROOT / "test" / "python" / "onnx_node_cases.txt"


@dataclass
class NodeCase:
    model: onnx.ModelProto
    data_sets: list
    rtol: float
    atol: float

    def run(self, device):
        """None if the answers are right, or else the reason for a refusal. Anything else raises."""
        try:
            backend = pumice.backend.prepare(self.model, device, cache=False, progress=False)
            results = [backend.run(_as_arrays(inputs)) for inputs, _ in self.data_sets]
        except pumice.UnsupportedError as error:
            return str(error)
        for got, (_, wanted) in zip(results, self.data_sets, strict=True):
            Runner.assert_similar_outputs(_as_arrays(wanted), got, self.rtol, self.atol)
        return None


def _as_arrays(tensors):
    return [
        onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else np.asarray(x)
        for x in tensors
    ]


@functools.cache
def load_cases():
    """By name. onnx computes them, which takes seconds, so they are kept in the build folder."""
    path = ROOT / "build" / f"onnx-{onnx.__version__}-node-cases.pickle"
    if not path.exists():
        from onnx.backend.test.case.node import collect_testcases

        with warnings.catch_warnings(action="ignore"):
            found = collect_testcases()
        cases = {c.name: NodeCase(c.model, c.data_sets, c.rtol, c.atol) for c in found}
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(pickle.dumps(dict(sorted(cases.items()))))
    return pickle.loads(path.read_bytes())


def second_opinion(name):
    """For a case whose stated outputs are out of reach, the same with outputs that are not."""
    case = load_cases()[name]
    if name.startswith("test_bernoulli"):
        # The outputs are one draw of NumPy's. With chances of 0 and 1 there is only one outcome.
        (((chances,), _),) = case.data_sets
        feeds = {case.model.graph.input[0].name: np.rint(chances)}
        outcome = ReferenceEvaluator(case.model).run(None, feeds)
        return replace(case, data_sets=[(list(feeds.values()), outcome)])
    if name.startswith("test_dft_inverse"):
        # Where the answer is exactly 0, the outputs hold the rounding of NumPy's transform in f32.
        ((inputs, _),) = case.data_sets
        exact = np.fft.ifft(inputs[0].astype(np.float64) @ [1, 1j], axis=1)
        pairs = np.stack([exact.real, exact.imag], -1).astype(np.float32)
        return replace(case, data_sets=[(inputs, [pairs])])
    if re.fullmatch(r"test_logsoftmax_small_log_probability_float32_.*_expanded(_ver18)?", name):
        # The graph says log(1 + 3e-8), which is 0 in f32; ONNX's own evaluator finds 0 too.
        model = case.model
    elif re.fullmatch(r"test_attention_4d_(fp16|causal_fp16(_expanded)?)", name):
        # The outputs were rounded to f16 at every step, and are further from the truth than ours.
        model = load_cases()[name.removesuffix("_expanded")].model
    else:
        return None
    ((inputs, (stated,)),) = case.data_sets
    feeds = {
        info.name: x.astype(np.float32) for info, x in zip(model.graph.input, inputs, strict=True)
    }
    (wanted,) = ReferenceEvaluator(model).run(None, feeds)
    return replace(case, data_sets=[(inputs, [wanted.astype(stated.dtype)])])


def read_passing():
    return set(PASSING_LIST.read_text().split())
