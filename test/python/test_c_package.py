"""The installed C library, used as an application would use it."""

import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest

from support.manual import read_blocks
from support.release import RELEASE, compute_stored_model
from support.tools import ROOT, execute, refuse, succeed

BUILD = Path(shutil.which("pumice-run")).resolve().parents[1]
EXAMPLE = ROOT / "examples/c"
STRICT = ["-Wall", "-Wextra", "-Wno-missing-field-initializers", "-pedantic", "-Werror"]
MODEL = """
    func.func @main(%x: tensor<4xf32> {pumice.name = "x"}) -> (tensor<4xf32> {pumice.name = "y"}) {
      %y = arith.mulf %x, %x : tensor<4xf32>
      return %y : tensor<4xf32>
    }"""
OVERFLOWING = """
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %large = arith.constant dense<6.0e4> : tensor<4xf32>
  %0 = arith.mulf %x, %large : tensor<4xf32> loc("scale")
  %1 = pumice.materialize %0 : tensor<4xf32> loc("scale")
  %2 = math.tanh %1 : tensor<4xf32>
  return %2 : tensor<4xf32>
}
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    succeed(
        "cmake", "--install", BUILD, "--component", "library", "--strip", "--prefix", folder / "a"
    )
    # An installed tree can be moved.
    return (folder / "a").rename(folder / "b")


@pytest.fixture(scope="module")
def library(prefix):
    return next(prefix.rglob("libpumice.so"))


@pytest.fixture(scope="module")
def flags(library):
    environment = os.environ | {"PKG_CONFIG_PATH": str(library.parent / "pkgconfig")}
    found = succeed("pkg-config", "--cflags", "--libs", "pumice", env=environment)
    return [*shlex.split(found), f"-Wl,-rpath,{library.parent}"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    source = tmp_path_factory.mktemp("größe") / "model.mlir"
    source.write_text(MODEL)
    succeed("pumice-compile", source, "-o", source.with_suffix(".pumice"), "--target", "portable")
    return source.with_suffix(".pumice")


def test_the_library_is_small_and_exports_only_the_c_api(prefix, library):
    assert library.stat().st_size < 1_500_000
    symbols = succeed("llvm-nm", "--dynamic", "--defined-only", "--just-symbol-name", library)
    headers = "".join(path.read_text() for path in (prefix / "include/pumice").glob("*.h"))
    assert set(symbols.split()) == set(re.findall(r"\b(pumice_\w+)\(", headers))


def test_the_installed_tools_run_a_model(tmp_path):
    succeed("cmake", "--install", BUILD, "--component", "tools", "--prefix", tmp_path)
    (tmp_path / "model.mlir").write_text(MODEL)
    succeed("bin/pumice-opt", "model.mlir", "-o", "same.mlir", cwd=tmp_path)
    succeed("bin/pumice-compile", "same.mlir", "-o", "model.pumice", cwd=tmp_path)
    printed = succeed("bin/pumice-run", "model.pumice", "--input=4xf32=3", cwd=tmp_path)
    assert printed == "y=4xf32=9 9 9 9\n"


def test_the_example_builds_with_cmake(prefix, model, tmp_path):
    succeed("cmake", "-GNinja", "-S", EXAMPLE, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    succeed("cmake", "--build", tmp_path)
    assert succeed(tmp_path / "run_model", model) == "y: 0 1 4 9\n"


def test_the_example_tells_of_an_overflow(flags, tmp_path):
    source = tmp_path / "model.mlir"
    source.write_text(OVERFLOWING)
    succeed("pumice-compile", source, "-o", tmp_path / "model.pumice", "--precision=f16")
    succeed("cc", "-std=c99", EXAMPLE / "run_model.c", "-o", tmp_path / "run_model", *flags)
    result = execute(tmp_path / "run_model", tmp_path / "model.pumice")
    assert result.returncode == 0 and "warning: f16 overflow at node 'scale'" in result.stderr


def test_the_example_builds_with_pkg_config(flags, model, tmp_path):
    program = tmp_path / "run_model"
    succeed("cc", "-std=c99", *STRICT, EXAMPLE / "run_model.c", "-o", program, *flags)
    assert succeed(program, model) == "y: 0 1 4 9\n"
    no_driver = os.environ | {"VK_DRIVER_FILES": str(tmp_path / "none.json")}
    assert "install a driver for Vulkan 1.2" in refuse(program, model, env=no_driver)


def test_the_manuals_cpp_example_runs(flags, model, tmp_path):
    (tmp_path / "main.cpp").write_text(read_blocks("c-api.md", "cpp"))
    succeed("c++", "-std=c++20", *STRICT, tmp_path / "main.cpp", "-o", tmp_path / "main", *flags)
    assert succeed(tmp_path / "main", cwd=model.parent) == "1 16 81 256\n"


@pytest.mark.parametrize("header", [[f"-I{RELEASE}/include"], []], ids=["its own", "today's"])
def test_a_program_for_the_first_release_runs(header, flags, tmp_path):
    program = tmp_path / "program"
    succeed("cc", "-std=c99", *STRICT, *header, RELEASE / "program.c", "-o", program, *flags)
    shapes, *total = succeed(program, cwd=RELEASE).splitlines()
    assert shapes == "y 4 2"
    x = np.arange(3 * 32).reshape(3, 32) % 7 - 3
    np.testing.assert_allclose(np.float64(total), 2 * compute_stored_model(x).sum(0), atol=0.05)
