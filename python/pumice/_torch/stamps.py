"""Tells whether a tensor has changed, however it was changed, mostly without reading it.

PyTorch's version counters miss fused optimizers, `.data` and inference mode. But a storage can be
marked as copy-on-write, and whatever asks for its address in order to write clears the mark. With
no second owner, nothing is ever copied. A storage that has lost its mark is hashed.
"""

import contextlib
from collections.abc import Hashable
from typing import Any
from weakref import WeakKeyDictionary

import torch
import xxhash

from pumice._support.dlpack import as_array

# What each marked storage held when it got its mark.
_stamps: WeakKeyDictionary[Any, Hashable] = WeakKeyDictionary()


def stamp_of(tensor: Any) -> Hashable:
    """Tensors with equal stamps have equal elements."""
    storage = tensor.untyped_storage()
    stamp = _stamps.get(storage) if torch._C._is_cow_tensor(tensor) else None
    if stamp is None:
        stamp = _hash(tensor)
        _mark(tensor, stamp)
    return stamp, tensor.storage_offset(), tensor.stride(), tensor.shape


def restamp(tensor: Any) -> Hashable:
    """A stamp for a tensor that the caller has just changed, which costs no hashing."""
    _mark(tensor, object())
    return stamp_of(tensor)


def _hash(tensor: Any) -> int:
    """Of a whole storage where that is marked, and so stands for every view of it."""
    if _can_mark(tensor):
        data = tensor.new_empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())
    else:
        data = tensor.detach().contiguous().view(-1).view(torch.uint8)
    return xxhash.xxh3_128_intdigest(as_array(data).data)


def _can_mark(tensor: Any) -> bool:
    """Not if NumPy, a file or another tensor shares the memory, and could write unseen."""
    storage = tensor.untyped_storage()
    # One reference is the tensor's, and one is that of `storage`.
    return bool(storage.resizable() and torch._C._storage_Use_Count(storage._cdata) <= 2)


def _mark(tensor: Any, stamp: Hashable) -> None:
    storage = tensor.untyped_storage()
    _stamps.pop(storage, None)
    # Memory from another allocator cannot be marked.
    with contextlib.suppress(RuntimeError):
        if _can_mark(tensor):
            torch._lazy_clone(tensor.detach())
            _stamps[storage] = stamp
