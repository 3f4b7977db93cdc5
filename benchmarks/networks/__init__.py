"""The whole-model benchmark, which benchmarks/models.py runs."""
