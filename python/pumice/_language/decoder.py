"""The graph around a definition: its weights, its paged cache and its entry points.

| entry point | what it does |
|---|---|
| `prefill` | Reads a piece of one sequence, and chooses the token after it. |
| `decode` | Reads one token of each of several sequences, and chooses the next ones. |
| `draw`, `search` | Choose again from the last step's logits, with a top-k that is off or large. |
| `score` | Gives the logits of some tokens of the last prefill. |
"""

from dataclasses import dataclass

from pumice import graph as g
from pumice._errors import ModelError, UnsupportedError, concerning
from pumice._ir.module import Module
from pumice._language import rope
from pumice._language.checkpoint import EMBEDDING, FLOATS, HEAD
from pumice._language.models import Llama
from pumice._language.sampling import SECOND_ENTRIES, Sampler
from pumice.graph._graph import to_module

PAGE = 64
"""The tokens in a page of the cache."""
SCORED_ROWS = 16
SAMPLING_NODE = "sampling"


@dataclass(frozen=True)
class Capacity:
    context: int
    """The most tokens in a sequence."""
    batch: int
    """The most sequences that decode together."""
    pages: int
    """Of the cache, which all sequences share."""
    chunk: int
    """The most tokens in a prefill."""
    dtype: str
    """Of the cache, and of the products' operands."""

    @property
    def table_length(self) -> int:
        return count_pages(self.context)


def count_pages(tokens: int) -> int:
    return -(-tokens // PAGE)


def to_ir(model: Llama, capacity: Capacity, *, observing: bool = False) -> Module:
    try:
        return to_module(Decoder(model, capacity, observing=observing))
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ModelError(f"the model's settings are malformed: {error!r}") from error


class Decoder(g.Graph):
    def __init__(self, model: Llama, capacity: Capacity, *, observing: bool = False) -> None:
        """`observing` has `prefill` give the sum of the squares of each linear layer's inputs."""
        super().__init__()
        self.model, self.capacity = model, capacity
        self.weights: dict[str, g.Tensor] = {}
        self._tables: dict[str, list[g.Tensor]] = {}
        self._caches: dict[int, list[g.Tensor]] = {}
        vocabulary = self.find_weight(EMBEDDING).shape[0]
        assert isinstance(vocabulary, int)
        self._logits = self.state("logits", [capacity.batch, vocabulary])
        self._hidden = self.state("hidden", [capacity.chunk, model.width])

        self._add_step("prefill", 1, self.dim("tokens", 1, capacity.chunk), observing)
        if unused := sorted(model.checkpoint.tensors.keys() - self.weights.keys()):
            raise UnsupportedError(
                f"the model has the tensor {unused[0]!r}, which the architecture "
                f"{model.config['model_type']!r} does not use"
            )
        if not observing:
            sequences = self.dim("sequences", 1, capacity.batch)
            self._add_step("decode", sequences, 1, False)
            self._add_second_entries(sequences)
            self._add_score()

    def find_weight(self, name: str) -> g.Tensor:
        tensors = self.model.checkpoint.tensors
        if name == HEAD and name not in tensors:
            name = EMBEDDING
        if name not in self.weights:
            if name not in tensors:
                raise ModelError(f"the model has no tensor {name!r}")
            if not tensors[name].shape or not tensors[name].size:
                raise ModelError(f"the tensor {name!r} has the shape {list(tensors[name].shape)}")
            weight = tensors[name].add_to(self, name)
            if name == EMBEDDING and HEAD not in tensors and tensors[name].encoding in FLOATS:
                # Lookups and the product then share one copy on the device.
                weight = weight.astype(self.capacity.dtype)
            self.weights[name] = weight
        return self.weights[name]

    def find_tables(self, layer: int) -> list[g.Tensor]:
        """Layers with the same rope share its cosines and sines."""
        settings = self.model.rope(layer)
        if (key := repr(settings)) not in self._tables:
            cos, sin = rope.make_tables(settings, self.model.depth, self.capacity.context)
            name = f"rope.{len(self._tables)}"
            self._tables[key] = [self.weight(f"{name}.cos", cos), self.weight(f"{name}.sin", sin)]
        return self._tables[key]

    def find_caches(self, layer: int) -> list[g.Tensor]:
        if layer not in self._caches:
            shape = [self.capacity.pages * PAGE, self.model.groups, self.model.depth]
            self._caches[layer] = [
                self.state(f"{kind}.{layer}", shape, self.capacity.dtype)
                for kind in ("keys", "values")
            ]
        return self._caches[layer]

    def _add_step(self, name: str, sequences: g.Size, length: g.Size, observing: bool) -> None:
        step, sampler = _CachingStep(self, sequences, length), Sampler(self, sequences)
        x = self.model.embed(step, step.tokens)
        for index in range(self.model.layers):
            with concerning(f"layer {index}", ModelError):
                x = self.model.layer(step, x, index)
        if observing:
            self.model.score(step, x)
            # The first token has huge values that no other has.
            later = {weight: y[1:] for weight, y in step.seen.items()}
            squares = {key: g.sum(y * y, list(range(y.ndim - 1))) for key, y in later.items()}
            self.entry(name, step.inputs, squares, step.updates)
            return
        if name == "prefill":
            step.updates[self._hidden] = g.put(self._hidden, g.arange(length), x)
            x = x[-1:]
        logits = self.model.score(step, x)
        step.updates[self._logits] = g.put(self._logits, g.arange(sequences), logits)
        tokens = sampler.shortlist(logits).named(SAMPLING_NODE)
        self.entry(name, [*step.inputs, *sampler.inputs], {"tokens": tokens}, step.updates)

    def _add_second_entries(self, sequences: g.Size) -> None:
        for name, choose in SECOND_ENTRIES.items():
            sampler = Sampler(self, sequences)
            tokens = choose(sampler, self._logits[:sequences]).named(SAMPLING_NODE)
            self.entry(name, sampler.inputs, {"tokens": tokens})

    def _add_score(self) -> None:
        rows = self.input("rows", [SCORED_ROWS], "int32")
        logits = self.model.score(_Step(self), g.take(self._hidden, rows))
        self.entry("score", [rows], {"logits": logits})


class _Step:
    def __init__(self, decoder: Decoder) -> None:
        self._decoder = decoder
        self.seen: dict[str, g.Tensor] = {}
        """The input of each linear layer, by its weight."""

    def weight(self, name: str) -> g.Tensor:
        return self._decoder.find_weight(name)

    def linear(self, x: g.Tensor, name: str, experts: g.Tensor | None = None) -> g.Tensor:
        self.seen[f"{name}.weight"] = x
        weight, tensors = self.weight(f"{name}.weight"), self._decoder.model.checkpoint.tensors
        bias = self.weight(f"{name}.bias") if f"{name}.bias" in tensors else None
        with concerning(name, ModelError):
            return g.linear(x, weight, bias, experts=experts).named(name)


class _CachingStep(_Step):
    """`length` tokens of each of some sequences."""

    def __init__(self, decoder: Decoder, sequences: g.Size, length: g.Size) -> None:
        super().__init__(decoder)
        self._sequences, self._length = sequences, length
        # For each token: itself, its row in the rope's tables, and its place in the cache.
        self.tokens, self._angles, self._slots = (
            decoder.input(name, [sequences * length], "int32")
            for name in ("tokens", "angles", "slots")
        )
        # For each sequence: how many tokens came before these, and the pages that hold them all.
        self._positions = decoder.input("positions", [sequences], "int32")
        self._pages = decoder.input("pages", [sequences, decoder.capacity.table_length], "int32")
        self.inputs = [self.tokens, self._angles, self._slots, self._positions, self._pages]
        self.updates: dict[g.Tensor, g.Tensor] = {}
        self._turns: dict[g.Tensor, g.Tensor] = {}

    def attend(self, layer: int, q: g.Tensor, k: g.Tensor, v: g.Tensor) -> g.Tensor:
        model, (keys, values) = self._decoder.model, self._decoder.find_caches(layer)
        found = [x.shape[1] for x in (q, k, v)]
        if found != [model.heads, model.groups, model.groups]:
            raise ModelError(
                f"expected {model.heads} heads of queries and {model.groups} of keys and values, "
                f"but the weights give {found}"
            )
        queries = self._rotate(q, layer).astype(keys.dtype)
        window = model.window(layer)
        y = g.attention(
            queries.reshape(self._sequences, self._length, -1, model.depth).transpose(0, 2, 1, 3),
            self._append(keys, self._rotate(k, layer)),
            self._append(values, v),
            scale=model.scale,
            causal=True,
            position=self._positions,
            window=window if window and window < self._decoder.capacity.context else None,
        )
        return y.astype("float32").transpose(0, 2, 1, 3).reshape(q.shape)

    def _rotate(self, x: g.Tensor, layer: int) -> g.Tensor:
        cos, sin = (
            self._turns.setdefault(table, g.take(table, self._angles)[:, None])
            for table in self._decoder.find_tables(layer)
        )
        turned, interleaved = 2 * cos.shape[-1], self._decoder.model.pairs_are_neighbours
        if turned == x.shape[-1]:
            return g.rotary(x, cos, sin, interleaved=interleaved)
        start = g.rotary(x[..., :turned], cos, sin, interleaved=interleaved)
        return g.concat([start, x[..., turned:]], -1)

    def _append(self, cache: g.Tensor, new: g.Tensor) -> g.Tensor:
        """All that each sequence has in the cache, as `[sequences, groups, tokens, depth]`."""
        whole = self.updates[cache] = g.put(cache, self._slots, new.astype(cache.dtype))
        pages = g.take(whole.reshape(-1, PAGE, *cache.shape[1:]), self._pages)
        return pages.reshape(self._sequences, -1, *cache.shape[1:]).transpose(0, 2, 1, 3)
