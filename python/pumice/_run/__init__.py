"""From a compiled file to its outputs.

A `module` is a `session` over an `executable`, which loads the file onto a `device`.
"""
