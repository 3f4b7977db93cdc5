"""Installs the last commit from a git URL and as a wheel, and runs a model with each.

Run it through scripts/in-env, for the Vulkan driver. It builds the whole compiler once: pip keeps
the wheel that it builds from the URL, and that wheel is the one installed second.
"""

import argparse
import os
import shutil
import subprocess
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
MAX_WHEEL_BYTES = 30 * 10**6

WRITE_MODEL = """
import numpy as np, onnx
rng = np.random.default_rng(0)
x, w = rng.standard_normal((3, 40), "f4"), rng.standard_normal((40, 7), "f4")
model = onnx.parser.parse_model('''
    <ir_version: 10, opset_import: ["": 20]>
    layer (float[batch, 40] x) => (float[batch, 7] y) { p = MatMul(x, w)  y = Relu(p) }''')
model.graph.initializer.append(onnx.numpy_helper.from_array(w, "w"))
onnx.save(model, "model.onnx")
np.save("x.npy", x)
np.save("y.npy", np.maximum(x @ w, 0))
"""

USE_API = """
import importlib.metadata, sys, numpy as np, pumice
assert pumice.__file__.startswith(sys.prefix), pumice.__file__
for module in pumice.compile("model.onnx"), pumice.load("model.pumice"):
    np.testing.assert_allclose(module(np.load("x.npy")), np.load("y.npy"), atol=1e-4)
assert "pumice" in importlib.metadata.entry_points(group="torch_dynamo_backends").names
"""


class Installation:
    """A new virtual environment. It is never activated, and sees nothing of the checkout's."""

    def __init__(self, folder: Path) -> None:
        venv.create(folder, with_pip=True)
        self._folder = folder
        self._environment = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"}
        self._environment |= {"PATH": os.defpath, "PUMICE_CACHE_DIR": str(folder / "cache")}

    def run(self, tool: str, *arguments: str | Path) -> None:
        command = [self._folder / "bin" / tool, *arguments]
        subprocess.run(command, cwd=self._folder, env=self._environment, check=True)

    def run_a_model(self) -> None:
        self.run("python", "-c", WRITE_MODEL)
        self.run("pumice", "compile", "model.onnx", "-o", "model.pumice", "--dim=batch=1..4")
        self.run("pumice", "import", "model.onnx", "-o", "model.mlir", "--dim=batch=3")
        self.run("pumice-opt", "model.mlir", "--canonicalize", "-o", "simple.mlir")
        self.run("pumice-compile", "simple.mlir", "-o", "simple.pumice", "--target=portable")
        for module in ("model.pumice", "simple.pumice"):
            self.run("pumice-run", module, "--input=@x.npy", "--expect=@y.npy", "--output=@out.npy")
        self.run("python", "-c", USE_API)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, default=ROOT / "build" / "dist", metavar="FOLDER")
    destination = parser.parse_args().keep.absolute()
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
    with tempfile.TemporaryDirectory(prefix="pumice-") as temporary:
        folder = Path(temporary)
        install = ["install", "--cache-dir", str(folder / "pip")]

        from_git = Installation(folder / "from-git")
        from_git.run("pip", *install, "--verbose", f"git+{ROOT.as_uri()}@{commit}")
        (built,) = folder.glob("pip/**/pumice-*.whl")
        destination.mkdir(parents=True, exist_ok=True)
        wheel = Path(shutil.copy(built, destination))
        from_git.run_a_model()

        from_wheel = Installation(folder / "from-wheel")
        from_wheel.run("pip", *install, "--quiet", wheel)
        from_wheel.run_a_model()

    size = wheel.stat().st_size
    if size > MAX_WHEEL_BYTES:
        raise SystemExit(f"{wheel} has {size} bytes; the limit is {MAX_WHEEL_BYTES}")
    print(f"Both installations work. {wheel} has {size / 1e6:.1f} MB.")


if __name__ == "__main__":
    main()
