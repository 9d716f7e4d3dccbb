"""The distinct ids of a long column, and which of them each row holds."""

import numpy as np
import pandas as pd
import pyarrow as pa

from osa.data.arrays import Positions


def of_index(labels: pd.Index) -> tuple[Positions, pd.Index]:
    """Each row's code, which is -1 if its id is missing, and the id of each code."""
    if isinstance(labels, pd.CategoricalIndex):
        if labels.hasnans:
            return labels.codes, labels.categories
        codes, used = _of_integers(labels.codes)
        return codes, pd.Index(np.asarray(labels.categories[used].to_flat_index()))
    if isinstance(labels.dtype, np.dtype) and labels.dtype.kind in "iu":
        codes, numbers = _of_integers(labels.to_numpy())
        return codes, pd.Index(numbers, labels.dtype)
    return labels.factorize()


def of_padded_text(text: np.ndarray) -> tuple[Positions, pd.Index]:
    """NumPy's strings of one width are hashed as bytes, so only the distinct are decoded."""
    letters, width = np.ascontiguousarray(text).view(np.uint32), text.itemsize // 4
    # Most ids need one byte a letter, and a smaller table of them misses the cache less.
    letters = letters.astype(np.min_scalar_type(letters.max(initial=0)))
    offsets = np.arange(0, letters.nbytes + 1, width * letters.itemsize)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(letters)]
    encoded = pa.Array.from_buffers(pa.large_binary(), len(text), buffers).dictionary_encode()
    distinct = encoded.dictionary
    letters = np.frombuffer(distinct.buffers()[2], letters.dtype, width * len(distinct))
    return encoded.indices.to_numpy(), pd.Index(letters.astype(np.uint32).view(text.dtype))


def _of_integers(numbers: Positions) -> tuple[Positions, Positions]:
    if not len(numbers):
        return numbers, numbers
    if numbers.min() < 0 or (largest := int(numbers.max())) >= 4 * len(numbers):
        encoded = pa.array(numbers.astype(numbers.dtype.type, copy=False)).dictionary_encode()
        return encoded.indices.to_numpy(), encoded.dictionary.to_numpy()
    # Marking small whole numbers in a table is several times faster than hashing.
    seen = np.zeros(largest + 1, bool)
    seen[numbers] = True
    codes = numbers if seen.all() else (np.cumsum(seen, dtype=np.int32) - 1)[numbers]
    return codes, np.flatnonzero(seen)
