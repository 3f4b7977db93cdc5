"""Lists what programs may rely on, a fact to a line: `python test/support/surface.py ROOT`."""

import importlib
import inspect
import re
import subprocess
import sys
from pathlib import Path

_OPERATOR = re.compile(r"__(?!class|dataclass|post_init|doc|module|dict|weakref|annot|match)\w+__")
_MADE_BY_PUMICE = ("DeviceTensor", "Module", "Session", "Shader", "Tensor")


def list_surface(root):
    return sorted({*_python(), *_commands(), *_dialects(root), *_headers(root)})


def _python():
    for name in "pumice", "pumice.graph", "pumice.backend":
        module = importlib.import_module(name)
        for member in module.__all__:
            yield from _python_object(f"{name}.{member}", getattr(module, member))


def _python_object(name, value):
    yield name
    if inspect.isclass(value):
        if issubclass(value, Exception):
            yield from (f"{name} is a {base.__name__}" for base in value.__mro__[1:-3])
        ours = [base for base in value.__mro__ if base.__module__.startswith("pumice")]
        for member in {m for base in ours for m in [*vars(base), *inspect.get_annotations(base)]}:
            found = getattr(value, member, None)
            is_operator = _OPERATOR.fullmatch(member) and inspect.isfunction(found)
            if member == "__init__" and value.__name__ in _MADE_BY_PUMICE:
                continue
            if member in ("__init__", "__call__") or not member.startswith("_"):
                yield from _python_object(f"{name}.{member}", found)
            elif is_operator:
                yield f"{name}.{member}"
    elif inspect.isroutine(value) and callable(value):
        yield from _parameters(name, inspect.signature(value).parameters.values())


def _parameters(name, parameters):
    for position, parameter in enumerate(parameters):
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            yield f"{name} takes {parameter.kind.description} arguments"
        elif parameter.name != "self":
            place = "by name" if parameter.kind == parameter.KEYWORD_ONLY else f"at {position}"
            yield f"{name} takes {parameter.name} {place}"
            if parameter.default is parameter.empty:
                yield f"{name} requires {parameter.name}"


def _commands():
    def read_help(*command):
        return subprocess.check_output([*command, "--help"], text=True)

    pumice = [sys.executable, "-m", "pumice"]
    names = re.findall(r"^    (\w+)  ", read_help(*pumice), re.MULTILINE)
    commands = {f"pumice {name}": [*pumice, name] for name in names}
    commands |= {name: [name] for name in ("pumice-compile", "pumice-run")}
    for name, command in commands.items():
        flags = re.findall(r"(?:^ +|, +)(--?[a-z][\w-]*)", read_help(*command), re.MULTILINE)
        yield from (f"{name} {flag}" for flag in flags)
    passes = r"^ {6}--(pumice-\S+).*\n((?: {8}.*\n)*)"
    for name, options in re.findall(passes, read_help("pumice-opt"), re.MULTILINE):
        yield f"pass {name}"
        yield from (f"pass {name} {x}" for x in re.findall(r"^ +--([\w-]+)", options, re.MULTILINE))


def _dialects(root):
    """From the reference, which test/reference.test holds to the dialects' definitions."""
    for page in root.glob("docs/reference/*-dialect.md"):
        for section in page.read_text().split("\n### ")[1:]:
            name = section.split()[0].strip("`")
            parts = re.findall(r"^(?:<tr><td><code>|\| `?)([a-z]\w*)", section, re.MULTILINE)
            yield from (f"dialect {name} {part}".rstrip() for part in ["", *parts])


def _headers(root):
    for header in root.glob("runtime/include/pumice/*.h"):
        names = r"\b(?:pumice_\w+(?=\()|PUMICE_\w+ = -?\d+|Pumice[A-Z]\w+)"
        yield from (f"{header.name} {name}" for name in re.findall(names, header.read_text()))


if __name__ == "__main__":
    print(*list_surface(Path(sys.argv[1])), sep="\n")
