"""Tells whether a tensor has changed, however it was changed, mostly without reading it.

PyTorch's version counters miss fused optimizers, `.data` and inference mode. But a storage can be
marked as copy-on-write, and whatever asks for its address in order to write clears the mark. With
no second owner, nothing is ever copied. A storage that has lost its mark is hashed.
"""

import contextlib
import functools
import logging
from collections.abc import Hashable
from typing import Any
from weakref import WeakKeyDictionary

import torch
import xxhash

from pumice._support.dlpack import as_array

_SLOW_BYTES = 2**23
# For each marked storage, the layout and the stamp of its tensor when it got the mark.
_marked: WeakKeyDictionary[Any, tuple[Hashable, Hashable]] = WeakKeyDictionary()


def stamp_of(tensor: Any) -> Hashable:
    """Tensors of one shape and type that have equal stamps have equal elements."""
    layout, stamp = _marked.get(tensor.untyped_storage(), (None, None))
    if layout != _layout(tensor) or not torch._C._is_cow_tensor(tensor):
        stamp = _hash(tensor)
        _mark(tensor, stamp)
    return stamp


def restamp(tensor: Any) -> Hashable:
    """A stamp for a tensor that the caller has just changed, which mostly costs no hashing."""
    _mark(tensor, object())
    return stamp_of(tensor)


def _layout(tensor: Any) -> Hashable:
    return tensor.storage_offset(), tensor.stride(), tensor.shape


def _hash(tensor: Any) -> int:
    data = tensor.detach().contiguous().view(-1).view(torch.uint8)
    return xxhash.xxh3_128_intdigest(as_array(data).data)


def _mark(tensor: Any, stamp: Hashable) -> None:
    """Marks the storage, unless NumPy, a file or another tensor could write it unseen."""
    storage = tensor.untyped_storage()
    _marked.pop(storage, None)
    # One reference is the tensor's, and one is that of `storage`.
    if storage.resizable() and torch._C._storage_Use_Count(storage._cdata) <= 2:
        # Memory from another allocator cannot be marked.
        with contextlib.suppress(RuntimeError):
            torch._lazy_clone(tensor.detach())
            _marked[storage] = _layout(tensor), stamp
    elif tensor.nbytes >= _SLOW_BYTES:
        _advise()


@functools.cache
def _advise() -> None:
    logging.getLogger("pumice").warning(
        "a large tensor shares its memory with a file, an array or another tensor, so each call "
        "must hash it; for a weight, `weight.data = weight.data.clone()` avoids that"
    )
