"""Prints a .pumice file for FileCheck: a line for each part, decoded by flatc."""

import json
import struct
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

SCHEMA = Path(__file__).parents[3] / "runtime/lib/Format/Module.fbs"
PREAMBLE = struct.Struct("<8s5Q")


def decode(header):
    with TemporaryDirectory() as folder:
        binary = Path(folder, "header.bin")
        binary.write_bytes(header)
        flags = ["--json", "--strict-json", "--defaults-json", "--raw-binary"]
        subprocess.run(["flatc", *flags, "-o", folder, SCHEMA, "--", binary], check=True)
        return json.loads(binary.with_suffix(".json").read_text())


def show_sizes(sizes):
    def show_term(term):
        forms = {"Constant": "{value}", "Dimension": "s{value}"}
        return forms.get(term["operation"], "{operation}").format(**term)

    return "[" + ", ".join(" ".join(map(show_term, size["terms"])) for size in sizes) + "]"


def show_plan(title, plan):
    print(title, "arena", plan["arena_blocks"], "peak", plan["peak_live_bytes"])
    for dispatch in plan["dispatches"]:
        arguments = ", ".join(
            "write " * buffer["written"] + "{space}{index}+{offset}:{bytes}".format(**buffer)
            for buffer in dispatch["arguments"]
        )
        print(
            "barrier " * dispatch["barrier"] + f"kernel{dispatch['kernel']}({arguments})",
            f"grid {show_sizes(dispatch['grid'])} flops {dispatch['flops']}",
            f"nodes {dispatch.get('nodes', [])}",
        )


def show_program(program):
    print("program", program["name"], "constants", program["constants"])
    for key, value in program["requirements"].items():
        print("requires", key, value)
    for kernel in program["kernels"]:
        print(
            "kernel {name}/{argument_count} subgroups {subgroup_size} {schedule}".format(**kernel)
        )
    for check in program["checks"]:
        inputs, outputs = (
            [bytes(x["data"]).hex() for x in check[k]] for k in ("inputs", "outputs")
        )
        show_plan(f"check {check['name']} {inputs} -> {outputs}", check["plan"])
    for plan in program["init"]:
        show_plan("init", plan)
    for plan in program["entry_plans"]:
        show_plan("run", plan)


def main():
    data = Path(sys.argv[1]).read_bytes()
    _, _, header_bytes, weight_offset, _, _ = PREAMBLE.unpack_from(data)
    module = decode(data[PREAMBLE.size :][:header_bytes])
    print("version", module["compiler_version"], "flags", module["compiler_flags"])
    for item in module["metadata"]:
        print("metadata {key}={value}".format(**item))
    for item in module["dimensions"]:
        print("dimension {name} {min}..{max}:{step}".format(**item))
    for entry in module["entry_points"]:
        print("entry", entry["name"])
        for role in ("input", "output"):
            for tensor in entry[role + "s"]:
                print(role, tensor["name"], tensor["element_type"], show_sizes(tensor["shape"]))
    for weight in module["weights"]:
        content = data[weight_offset + weight["offset"] :][: weight["bytes"]]
        print("weight", weight["name"], weight["bytes"], "ends", content[-16:].hex())
    for program in module["programs"]:
        show_program(program)


main()
