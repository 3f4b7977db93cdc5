"""Helpers that the Python and numerics tests share."""
