"""Language models, from their files to text.

`sources` finds a `Checkpoint`, which `rounding` may quantize. `decoder` builds a graph from it,
with a definition from `models`, and `loading` compiles that once. `engine` runs sequences on the
module, `model` adds the tokenizer, and `server` puts the whole behind HTTP.
"""
