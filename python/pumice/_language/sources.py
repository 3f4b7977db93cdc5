"""Finds the files of a model, on disk or on Hugging Face."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pumice._errors import FileError
from pumice._language import folders
from pumice._language.checkpoint import Checkpoint
from pumice._language.gguf_files import GgufFile, list_parts
from pumice._language.gguf_models import read_gguf

# A tokenizer needs some of these, and no model has them all.
TOKENIZER_FILES = (
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.jinja",
    "chat_template.json",
)
_OLDER_TOKENIZER_FILES = ("vocab.json", "merges.txt", "added_tokens.json", "tokenizer.model")
_HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:[/:]((?:\w[^/]*/)*[^/]+\.gguf))?")

type Source = Path | GgufFile
"""A folder, or a GGUF file."""


def open_source(model: str | Path) -> Source:
    path = find_model(model)
    if not path.is_dir():
        return GgufFile(path)
    # Repositories of GGUF files often have a config.json too, and a projector for images.
    has_weights = any((path / name).exists() for name in (folders.WEIGHTS, folders.INDEX))
    if not (has_weights and (path / "config.json").exists()):
        firsts = {list_parts(x.name)[0] for x in path.glob("*.gguf") if "mmproj" not in x.name}
        if len(firsts) == 1:
            return GgufFile(path / firsts.pop())
        if firsts:
            raise FileError(f"{path} has several models; name one of {', '.join(sorted(firsts))}")
    return path


def read_checkpoint(source: Source) -> Checkpoint:
    return folders.read_folder(source) if isinstance(source, Path) else read_gguf(source)


def find_model(model: str | Path) -> Path:
    """A string that names nothing on disk may be `OWNER/NAME` or `OWNER/NAME/FILE.gguf`."""
    if Path(model).exists():
        return Path(model).absolute()
    match = isinstance(model, str) and _HUB_NAME.fullmatch(model)
    if not match or match[1].endswith(".gguf"):
        raise FileError(f"{model} is not a folder, a file, or a name on Hugging Face")
    repository, file = match.groups()
    return _fetch(repository, list_parts(file))[0] if file else _fetch_folder(repository)


def _fetch_folder(repository: str) -> Path:
    """Asks for each file by name, since a mirror may refuse to list a repository."""
    advice = "; for a GGUF file there, write OWNER/NAME/FILE.gguf"
    folder = _fetch(repository, ["config.json"], advice)[0].parent
    folders.read_config(folder)
    _fetch(repository, [*TOKENIZER_FILES, "generation_config.json", folders.INDEX], None)
    if not (folder / "tokenizer.json").exists():
        _fetch(repository, list(_OLDER_TOKENIZER_FILES), None)
    is_sharded = (folder / folders.INDEX).exists()
    _fetch(repository, folders.list_shards(folder) if is_sharded else [folders.WEIGHTS], advice)
    return folder


def _fetch(repository: str, names: list[str], advice: str | None = "") -> list[Path]:
    """With no `advice`, a file may be absent."""
    from huggingface_hub import errors, hf_hub_download

    def fetch(name: str) -> Path | None:
        try:
            return Path(hf_hub_download(repository, name))
        except (errors.EntryNotFoundError, errors.HfHubHTTPError, OSError, ValueError) as error:
            if advice is None and isinstance(error, errors.EntryNotFoundError):
                return None
            raise FileError(
                f"{repository} is not on this machine, and its {name} cannot be fetched from "
                f"Hugging Face{advice or ''}: {error}"
            ) from error

    if advice is not None:
        # Ctrl-C stops only this thread, and weights take minutes.
        return [path for path in map(fetch, names) if path]
    with ThreadPoolExecutor(8) as pool:
        return [path for path in pool.map(fetch, names) if path]
