"""Builds the runtime's library and the C example for 64-bit Arm Linux, in build/arm/package.

Given a module, it then runs the example on it under qemu, with Debian's lavapipe for Arm.
"""

import argparse
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from private_apt import PrivateApt

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build/arm"
SYSROOT, PACKAGE = BUILD / "sysroot", BUILD / "package"
TRIPLE = "aarch64-linux-gnu"


def fetch() -> None:
    if (BUILD / "complete").exists():
        return
    BUILD.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=BUILD) as work:
        PrivateApt(Path(work), "arm64").unpack(SYSROOT, "libstdc++-14-dev", "mesa-vulkan-drivers")
    if not (SYSROOT / "lib").exists():
        (SYSROOT / "lib").symlink_to("usr/lib")
    # It is linked statically, so it runs on this release too.
    with TemporaryDirectory(dir=BUILD) as work:
        PrivateApt(Path(work), "amd64").unpack(Path(work), "qemu-user", dependencies=False)
        shutil.copy(Path(work) / "usr/bin/qemu-aarch64", BUILD)
    (BUILD / "complete").touch()


def cmake(*arguments: str | Path) -> None:
    subprocess.run(["cmake", *arguments], check=True, stdout=sys.stderr)


def configure(source: str, folder: str, **settings: str | Path) -> None:
    cross = {
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSTEM_PROCESSOR": "aarch64",
        "CMAKE_SYSROOT": SYSROOT,
        "CMAKE_C_COMPILER": "clang-22",
        "CMAKE_CXX_COMPILER": "clang++-22",
        "CMAKE_C_COMPILER_TARGET": TRIPLE,
        "CMAKE_CXX_COMPILER_TARGET": TRIPLE,
        "CMAKE_EXE_LINKER_FLAGS": "-fuse-ld=lld",
        "CMAKE_SHARED_LINKER_FLAGS": "-fuse-ld=lld",
        "CMAKE_BUILD_TYPE": "MinSizeRel",
    }
    definitions = (f"-D{name}={value}" for name, value in (cross | settings).items())
    cmake(
        "-GNinja", "--no-warn-unused-cli", "-S", ROOT / source, "-B", BUILD / folder, *definitions
    )


def build() -> None:
    # Debian keeps volk beside the host's C headers, which the cross-compiler must not see.
    (BUILD / "volk").mkdir(exist_ok=True)
    for name in ("volk.c", "volk.h"):
        shutil.copy2(Path("/usr/include") / name, BUILD / "volk")
    # The other dependencies are only headers, so the host's copies serve.
    configure("runtime", "runtime", CMAKE_PREFIX_PATH=ROOT / "build/env", VOLK_DIR=BUILD / "volk")
    cmake("--build", BUILD / "runtime", "--target", "pumice")
    cmake("--install", BUILD / "runtime", "--component", "library", "--prefix", PACKAGE)
    configure("examples/c", "example", CMAKE_PREFIX_PATH=PACKAGE)
    cmake("--build", BUILD / "example")
    (PACKAGE / "bin").mkdir(exist_ok=True)
    shutil.copy(BUILD / "example/run_model", PACKAGE / "bin")


def emulate(module: Path) -> int:
    driver = next(SYSROOT.glob("usr/share/vulkan/icd.d/lvp_icd*.json"))
    variables = {"LD_LIBRARY_PATH": str(PACKAGE / "lib"), "VK_DRIVER_FILES": str(driver)}
    qemu: list[str | Path] = [BUILD / "qemu-aarch64", "-cpu", "cortex-a72", "-L", SYSROOT]
    return subprocess.call([*qemu, PACKAGE / "bin/run_model", module], env=variables)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("module", type=Path, nargs="?")
    module = parser.parse_args().module
    fetch()
    build()
    return emulate(module) if module else 0


if __name__ == "__main__":
    sys.exit(main())
