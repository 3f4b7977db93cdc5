"""A module's signature, targets, memory and kernels, as text."""

import math
from collections.abc import Iterator

from pumice._commands.inspect.kernels import write_kernels
from pumice._commands.inspect.profile import list_plans
from pumice._run.description import Json, TensorInfo
from pumice._support.terminal import printable, write_bytes, write_columns

type Rows = list[list[str]]


def list_signature(module: Json) -> Rows:
    def describe(role: str, tensor: Json) -> list[str]:
        return [role, tensor["name"], f"{tensor['type']}[{', '.join(map(str, tensor['shape']))}]"]

    rows = []
    for entry in module["entry_points"]:
        prefix = f"{entry['name']}: " if len(module["entry_points"]) > 1 else ""
        rows += [describe(f"{prefix}input", tensor) for tensor in entry["inputs"]]
        rows += [describe(f"{prefix}output", tensor) for tensor in entry["outputs"]]
    rows += [describe("state", tensor) for tensor in module["states"]]
    for dim in module["dimensions"]:
        step = f":{dim['step']}" if dim["step"] > 1 else ""
        rows.append(["dimension", dim["name"], f"{dim['min']}..{dim['max']}{step}"])
    return rows


def describe_origin(module: Json) -> str:
    return " ".join(["Pumice", module["compiler_version"], *module["compiler_flags"]])


def describe_needs(program: Json) -> str:
    needs = program["requirements"]
    parts = [
        *needs["features"],
        *(f"{m['m']}x{m['n']}x{m['k']} {m['operand']} matrices" for m in needs["matrices"]),
        *([f"subgroups of {needs['subgroup_size']}"] if needs["subgroup_size"] else []),
        f"{needs['invocations']} invocations",
        f"{write_bytes(needs['shared_memory_bytes'])} of shared memory",
    ]
    return ", ".join(parts)


def count_memory(module: Json, program: Json) -> dict[str, int]:
    """Bytes on the device, at the upper bounds. Weights that only init reads do not count."""
    plans = list_plans(program)
    arguments = [each for plan in plans for d in plan["dispatches"] for each in d["arguments"]]
    kept = {each["index"] for each in arguments if each["space"] == "weight"}
    states = map(TensorInfo.from_json, module["states"])
    return {
        "weights": sum(module["weights"][i]["bytes"] for i in kept) + sum(program["constants"]),
        "arena": max(plan["arena_bytes"] for plan in plans),
        "state": sum(math.prod(map(int, s.shape)) * s.dtype.itemsize for s in states),
    }


def name_plan(module: Json, plan: Json) -> str:
    """A variant is named after its bounds."""
    bounds = zip(module["dimensions"], plan.get("bounds", []), strict=False)
    limits = [f"{dim['name']} <= {bound}" for dim, bound in bounds if bound < dim["max"]]
    return ", ".join([plan["entry"], *limits])


def _write_programs(module: Json) -> str:
    rows = [
        [
            *(str(index), str(len(program["kernels"]))),
            *map(write_bytes, count_memory(module, program).values()),
            *(program["name"], describe_needs(program)),
        ]
        for index, program in enumerate(module["programs"])
    ]
    return write_columns(
        [["#", "kernels", "weights", "arena", "state", "target", "needs"], *rows], 5
    )


def write_summary(module: Json, name: str, shown: int) -> Iterator[str]:
    """Paragraphs, with the kernels of the program that is `shown`."""
    stored = write_bytes(sum(weight["bytes"] for weight in module["weights"]))
    yield printable(f"{name}: {stored} of weights, from {describe_origin(module)}")
    yield f"Signature\n{write_columns(list_signature(module))}"
    if module["metadata"]:
        yield f"Metadata\n{write_columns([[k, v[:200]] for k, v in module['metadata'].items()])}"
    yield f"Programs, in order of preference, and their device memory\n{_write_programs(module)}"
    for plan in list_plans(module["programs"][shown]):
        title = f"Program {shown}, {name_plan(module, plan)}: {len(plan['dispatches'])} dispatches"
        if "device" in plan:
            title += f", timed on {plan['device']}"
        # Plans for smaller sizes differ in little but their schedules, which the page has.
        is_listed = "device" in plan or "bounds" not in plan
        yield printable(title) + (f"\n{write_kernels(plan)}" if is_listed else "")
