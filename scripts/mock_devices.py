"""Runs a program on one of Mesa's mock devices, after fetching them into build/vendors.

A mock is a real driver over a stand-in for the kernel's. It describes its GPU and compiles for it,
but executes nothing.
"""

import argparse
import fcntl
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from private_apt import RELEASE, PrivateApt, run

FOLDER = Path(__file__).resolve().parents[1] / "build/vendors"
ROOT = FOLDER / "root"
LIBRARIES = ROOT / "usr/lib/x86_64-linux-gnu"


@dataclass(frozen=True)
class Mock:
    driver: str
    shim: str
    chip: dict[str, str]


DEVICES = {
    "vega": Mock("radeon", "amdgpu", {"AMDGPU_GPU_ID": "vega10"}),
    "rdna2": Mock("radeon", "amdgpu", {"AMDGPU_GPU_ID": "navi21"}),
    "rdna3": Mock("radeon", "amdgpu", {"AMDGPU_GPU_ID": "navi31"}),
    "rdna4": Mock("radeon", "amdgpu", {"AMDGPU_GPU_ID": "gfx1201"}),
    "tigerlake": Mock("intel", "intel", {"INTEL_STUB_GPU_PLATFORM": "tgl"}),
    "arc-a": Mock("intel", "intel", {"INTEL_STUB_GPU_PLATFORM": "dg2"}),
    "battlemage": Mock("intel", "intel", {"INTEL_STUB_GPU_PLATFORM": "bmg"}),
    "apple-m1": Mock("asahi", "asahi", {}),
    "nvk": Mock("nouveau", "nouveau", {"NOUVEAU_CHIPSET": "174"}),
    "adreno": Mock("freedreno", "freedreno", {"FD_GPU_ID": "750"}),
}


def build_intel_shim(apt: PrivateApt, work: Path) -> None:
    """Debian packages every shim but this one."""
    apt.unpack(work, "libdrm-dev", "python3-mako", "python3-markupsafe", dependencies=False)
    apt.get("source", "--download-only", "mesa")
    parts = ["include", *(f"src/{x}" for x in ("c11", "compiler", "drm-shim", "intel", "util"))]
    unpack = ["tar", "-xf", str(next(work.glob("mesa_*.orig.tar.xz"))), "--strip-components=1"]
    matching = ["--wildcards", "--no-wildcards-match-slash"]
    run(*unpack, *matching, *(f"*/{part}" for part in parts), folder=work)

    for generator in (
        ["gen_wa_helpers.py", "mesa_defs.json", "intel_wa.h", "intel_wa.c"],
        ["intel_device_info_gen_h.py", "intel_device_info_gen.h"],
    ):
        templates = str(work / "usr/lib/python3/dist-packages")
        run(sys.executable, *generator, folder=work / "src/intel/dev", PYTHONPATH=templates)

    sources = {
        "intel": "tools/intel_noop_drm_shim dev/intel_device_info dev/i915/intel_device_info "
        "dev/intel_wa",
        "drm-shim": "device drm_shim",
        "c11": "impl/threads_posix",
        "util": "anon_file futex hash_table log os_misc ralloc set simple_mtx u_call_once u_debug "
        "u_process vma",
    }
    present = (
        "ENDIAN_H FUNC_ATTRIBUTE_VISIBILITY LIBDRM LINUX_FUTEX_H MEMFD_CREATE "
        "PROGRAM_INVOCATION_NAME PTHREAD SECURE_GETENV STRUCT_TIMESPEC SYSCONF"
    )
    macros = ["_GNU_SOURCE", "NDEBUG", "USE_GCC_ATOMIC_BUILTINS"]
    macros += [f"HAVE_{name}" for name in present.split()]
    # Reading a device from JSON would take another library.
    macros += ["INTEL_DEVICE_INFO_SERIALIZE_H", "intel_device_info_from_json(path,info)=0"]
    headers = ["include", "src", "src/intel", "src/intel/dev", "usr/include", "usr/include/libdrm"]
    run(
        *("cc", "-w", "-shared", "-fPIC", "-fvisibility=hidden", "-ffunction-sections"),
        *("-fdata-sections", "-Wl,--gc-sections", "-o", LIBRARIES / "libintel_noop_drm_shim.so"),
        *(f"-D{macro}" for macro in macros),
        *(f"-I{folder}" for folder in headers),
        *(f"src/{part}/{name}.c" for part, names in sources.items() for name in names.split()),
        LIBRARIES / "libdrm.so.2",
        folder=work,
    )


def install() -> None:
    """Does nothing if the mocks are there. Deleting the folder fetches the latest."""
    if sysconfig.get_platform() != "linux-x86_64":
        sys.exit("the mock devices need Debian on x86-64")
    FOLDER.mkdir(parents=True, exist_ok=True)
    with (FOLDER / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if (FOLDER / "complete").exists():
            return
        print(f"Fetching Mesa's drivers into {FOLDER}", file=sys.stderr)
        shutil.rmtree(ROOT, ignore_errors=True)
        with TemporaryDirectory(dir=FOLDER) as name:
            work = Path(name)
            apt = PrivateApt(work, "amd64")
            apt.unpack(
                ROOT, *(f"mesa-{x}/{RELEASE}-backports" for x in ("vulkan-drivers", "drm-shim"))
            )
            build_intel_shim(apt, work)
        (FOLDER / "complete").touch()


def wrap(device: str, program: str, *arguments: str | Path) -> list[str]:
    """The command that runs a binary with this device alone. Its children do not get it."""
    mock = DEVICES[device]
    variables = mock.chip | {
        "VK_DRIVER_FILES": f"{ROOT}/usr/share/vulkan/icd.d/{mock.driver}_icd.json",
        "VK_LOADER_LAYERS_DISABLE": "~implicit~",
        "MESA_SHADER_CACHE_DISABLE": "true",
    }
    # The drivers need the C library of their own release, and so its dynamic linker.
    linker = [LIBRARIES / "ld-linux-x86-64.so.2", "--library-path", LIBRARIES]
    linker += ["--preload", LIBRARIES / f"lib{mock.shim}_noop_drm_shim.so"]
    settings = [f"{name}={value}" for name, value in variables.items()]
    return list(map(str, ["env", *settings, *linker, shutil.which(program) or program, *arguments]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device", choices=DEVICES)
    parser.add_argument("program", help="a binary, such as pumice-run")
    parser.add_argument("arguments", nargs=argparse.REMAINDER)
    given = parser.parse_args()
    install()
    return subprocess.call(wrap(given.device, given.program, *given.arguments))


if __name__ == "__main__":
    sys.exit(main())
