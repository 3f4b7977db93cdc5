"""From a model to a compiled file.

`entry` chooses an importer, `specializer` and `bounds` settle the sizes that the user left open,
and `build` takes the imported IR through `quantize` and `compiler`.
"""
