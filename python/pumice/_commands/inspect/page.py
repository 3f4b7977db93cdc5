"""One HTML page that needs nothing else. page.js draws it from the data that is gathered here."""

import json
from dataclasses import asdict
from importlib.resources import files
from string import Template

from pumice._commands.inspect.dataflow import trace_values
from pumice._commands.inspect.profile import list_plans
from pumice._commands.inspect.summary import (
    count_memory,
    describe_needs,
    describe_origin,
    list_signature,
    name_plan,
)
from pumice._run.description import Json

_SCRIPTS = ("common.js", "graph.js", "charts.js", "tables.js", "page.js")


def _gather_plan(module: Json, plan: Json) -> Json:
    entry = next(each for each in module["entry_points"] if each["name"] == plan["entry"])
    named = {
        "input": entry["inputs"],
        "output": entry["outputs"],
        "state": module["states"],
        "weight": module["weights"],
    }

    def name(place: Json) -> Json:
        tensors = named.get(place["space"])
        return place | {"name": tensors[place["index"]]["name"] if tensors else ""}

    return plan | {
        "name": name_plan(module, plan),
        "values": [name(asdict(value)) for value in trace_values(plan["dispatches"])],
        "dispatches": [
            each | {"arguments": [*map(name, each["arguments"])]} for each in plan["dispatches"]
        ],
    }


def write_page(module: Json, name: str, shown: int) -> str:
    data = {
        "name": name,
        "origin": describe_origin(module),
        "signature": list_signature(module),
        "shown": shown,
        "programs": [
            {
                "name": program["name"],
                "remarks": program["remarks"],
                "needs": describe_needs(program),
                "memory": count_memory(module, program),
                "plans": [_gather_plan(module, plan) for plan in list_plans(program)],
            }
            for program in module["programs"]
        ],
    }

    def read(file: str) -> str:
        return (files("pumice._commands.inspect") / "assets" / file).read_text(encoding="utf-8")

    return Template(read("page.html")).substitute(
        style=read("page.css"),
        script="\n".join(map(read, _SCRIPTS)),
        # Escape `<`, so that no name can close the HTML element that holds the data.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )
