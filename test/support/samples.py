"""Inputs for whole networks."""

import numpy as np


def tokens(lengths, vocabulary=100):
    """A batch of sentences, padded to the longest."""
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int64)
    ids = np.random.default_rng(0).integers(3, vocabulary, mask.shape)
    return {"input_ids": ids * mask, "attention_mask": mask}


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def pixels(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)
