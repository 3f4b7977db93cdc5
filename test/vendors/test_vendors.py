"""What other vendors' real compilers make of four models, on Mesa's mock devices."""

import functools
import json
from dataclasses import dataclass

import pytest

import mock_devices
import pumice
from support.tools import Target, succeed
from vendors.models import MODELS

# The `desktop` program that is made for each device.
PROGRAMS = {
    "vega": "desktop-subgroups64",
    "rdna2": "desktop-subgroups64",
    "rdna3": "desktop-matrix64-repeated",
    "rdna4": "desktop-matrix64",
    "tigerlake": "desktop-subgroups8",
    "arc-a": "desktop-matrix8",
    "battlemage": "desktop-matrix16",
    "apple-m1": "desktop-subgroups",
    "nvk": "desktop-matrix32",
    "adreno": "desktop-subgroups64",
}
QUICK = {(device, "transformer", "desktop") for device in PROGRAMS}
CASES = [
    pytest.param(*case, marks=[] if case in QUICK else [pytest.mark.long])
    for model in MODELS
    for device in PROGRAMS
    for kind in ["desktop", "own", *["mobile"] * (device == "adreno")]
    if (case := (device, model, kind))
]


@pytest.fixture(scope="module", autouse=True)
def mocks():
    mock_devices.install()


def run_on(device, *arguments):
    return succeed(*mock_devices.wrap(device, "pumice-run", *arguments))


@functools.cache
def describe(device):
    """A mock cannot measure its layouts, so they are those that the driver's source gives."""
    layouts = Target.bundled(PROGRAMS[device]).description.get("layouts", [])
    return json.loads(run_on(device, "--describe-device")) | {"layouts": layouts}


@pytest.fixture(scope="module")
def compile_for(tmp_path_factory):
    folder = tmp_path_factory.mktemp("modules")

    @functools.cache
    def compile_for(model, name):
        target = name
        if name in PROGRAMS:
            target = folder / f"{name}.json"
            target.write_text(json.dumps(describe(name)))
        build, options = MODELS[model]
        module = pumice.compile(build(), precision="f16", target=target, cache=False, **options)
        module.save(folder / f"{model}-{name}.pumice")
        return folder / f"{model}-{name}.pumice", [x["name"] for x in module.describe()["programs"]]

    return compile_for


@dataclass
class Built:
    program: str
    kernels: list

    @classmethod
    def on(cls, device, module, *flags):
        title, _, *rows = run_on(device, module, "--build-only", *flags).splitlines()
        return cls(title.split(": ")[1], [row.split(maxsplit=2) for row in rows])

    @property
    def spills(self):
        return {kernel: int(count) for _, count, kernel in self.kernels if count != "0"}


@pytest.mark.parametrize(("device", "model", "kind"), CASES)
def test_a_device_takes_its_own_program_and_spills_nothing(compile_for, device, model, kind):
    module, programs = compile_for(model, device if kind == "own" else kind)
    wanted = {"desktop": PROGRAMS[device], "own": programs[0], "mobile": "mobile-subgroups64"}[kind]
    built = Built.on(device, module)
    if wanted.endswith("-repeated"):
        # Only a check tells this device from RDNA4, and none can run here.
        assert programs.index(built.program) + 1 == programs.index(wanted)
        built = Built.on(device, module, f"--program={programs.index(wanted)}")
    assert built.program == wanted
    assert built.spills == {}
    has_matrices = any("#pumice.matrix" in kernel for *_, kernel in built.kernels)
    assert has_matrices == bool(describe(device)["matrices"])


@pytest.mark.long
def test_a_desktop_module_is_little_larger_than_its_weights(tmp_path):
    import timm
    import torch

    model = timm.create_model("resnet50").eval()
    module = pumice.compile(model, torch.zeros(1, 3, 224, 224), precision="f16", target="desktop")
    module.save(file := tmp_path / "resnet50.pumice")
    assert file.stat().st_size <= 1.2 * 2 * sum(x.numel() for x in model.parameters())
