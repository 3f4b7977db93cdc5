"""Pumice and llama.cpp, generating from the same GGUF files."""
