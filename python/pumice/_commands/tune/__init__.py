"""Searches for each kernel's fastest schedule by timing candidates on a device."""
