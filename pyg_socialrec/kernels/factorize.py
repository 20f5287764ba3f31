"""Numbering the distinct texts of a long column, faster than Arrow does.

With many distinct texts, a hash table spends its time waiting for memory. This one fetches what
later rows will need ahead of time, and keeps each text beside its code.
"""

from typing import Any

import numpy as np
import pyarrow as pa
from llvmlite import ir
from numba import extending, void
from numba.core.cgutils import int32_t, voidptr_t

from .jit import serial

_BLOCK_ROWS = 16_384
_AHEAD = 16
_SLOTS_PER_TEXT = 4
# A text's record in the store: these fields, then its bytes in words of eight.
_HASH, _CODE, _LENGTH, _TEXT = range(4)
_MULTIPLIER = 0x2545F4914F6CDD1D
# Numba supplies an intrinsic's first argument, which its type hints do not say.
_intrinsic: Any = extending.intrinsic


def factorize_text(array: pa.ChunkedArray) -> tuple[np.ndarray, pa.Array]:
    """Codes in order of first appearance, and the distinct texts, of non-null large strings."""
    codes = np.empty(len(array), np.int64)
    # Slots hold positions in the store. Position 0 stays unused, and marks an empty slot.
    slots, store = np.zeros(_SLOTS_PER_TEXT * _BLOCK_ROWS, np.int64), np.zeros(1, np.int64)
    row, count, end = 0, 0, 1
    distinct = [pa.array([], array.type)]
    for chunk in array.chunks:
        for start in range(0, len(chunk), _BLOCK_ROWS):
            block = chunk.slice(start, _BLOCK_ROWS)
            offsets, words = _as_words(block)
            if _SLOTS_PER_TEXT * (count + len(block)) > len(slots):
                slots = _index(store, end, 2 * len(slots))
            if (needed := end + (_TEXT + 1) * len(block) + len(words) // 8) > len(store):
                store = np.concatenate([store, np.zeros(needed, np.int64)])
            new, end = _encode(offsets, words, slots, store, count, end, codes[row:])
            if len(new):
                distinct.append(block.take(new))
            row, count = row + len(block), count + len(new)
    return codes, pa.concat_arrays(distinct)


def _as_words(block: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """Where each text starts, and for every byte the eight bytes from there on."""
    _, offsets, text = block.buffers()
    offsets = np.frombuffer(offsets, np.int64, len(block) + 1, 8 * block.offset)
    padded = text[offsets[0] : offsets[-1]].to_pybytes() + bytes(8)
    return offsets - offsets[0], np.ndarray(len(padded) - 7, "<i8", padded, strides=(1,))


@_intrinsic
def _prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Start loading `array[at]` into the cache. It is a hint, so `at` may be out of range."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        data = context.make_array(array)(context, builder, values[0]).data
        address = builder.bitcast(builder.gep(data, [values[1]]), voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [voidptr_t, int32_t, int32_t, int32_t])
        prefetch = builder.module.declare_intrinsic("llvm.prefetch", [voidptr_t], shape)
        for_reading, keep_close, is_data = int32_t(0), int32_t(3), int32_t(1)
        builder.call(prefetch, [address, for_reading, keep_close, is_data])

    return void(array, at), generate


@serial
def _word(words: np.ndarray, at: int, stop: int) -> int:
    """The word at byte `at`, less what lies beyond `stop`."""
    return words[at] << 8 * max(0, at + 8 - stop)


@serial
def _index(store: np.ndarray, end: int, size: int) -> np.ndarray:
    """New slots for the records in `store`. `size` is a power of two."""
    slots = np.zeros(size, np.int64)
    record = 1
    while record < end:
        slot = store[record + _HASH] & (size - 1)
        while slots[slot]:
            slot = (slot + 1) & (size - 1)
        slots[slot] = record
        record += _TEXT + (store[record + _LENGTH] + 7) // 8
    return slots


@serial
def _encode(
    offsets: np.ndarray,
    words: np.ndarray,
    slots: np.ndarray,
    store: np.ndarray,
    count: int,
    end: int,
    codes: np.ndarray,
) -> tuple[np.ndarray, int]:
    """Fill `codes` for one block. Returns the rows with new texts, and the store's new end."""
    rows, mask = len(offsets) - 1, len(slots) - 1
    hashes, new = np.empty(rows, np.int64), np.zeros(rows, np.bool_)
    for row in range(rows):
        start, stop = offsets[row], offsets[row + 1]
        mixed = stop - start
        for at in range(start, stop, 8):
            mixed ^= _word(words, at, stop)
            mixed = (mixed ^ (mixed >> 32)) * _MULTIPLIER
        mixed = (mixed ^ (mixed >> 32)) * _MULTIPLIER
        hashes[row] = mixed ^ (mixed >> 32)

    for row in range(rows):
        if row + 2 * _AHEAD < rows:
            _prefetch(slots, hashes[row + 2 * _AHEAD] & mask)
            soon = hashes[row + _AHEAD]
            _prefetch(store, slots[soon & mask])
            _prefetch(store, slots[soon & mask] + _TEXT + 2)  # Often in the next cache line.
            _prefetch(store, slots[(soon + 1) & mask])
        start, stop, slot = offsets[row], offsets[row + 1], hashes[row] & mask
        size = (stop - start + 7) // 8
        while slots[slot] != 0:
            record = slots[slot]
            if store[record + _HASH] == hashes[row] and store[record + _LENGTH] == stop - start:
                differs = 0
                for at in range(size):
                    differs |= store[record + _TEXT + at] ^ _word(words, start + 8 * at, stop)
                if differs == 0:
                    break
            slot = (slot + 1) & mask
        if slots[slot] == 0:
            slots[slot] = end
            store[end + _HASH] = hashes[row]
            store[end + _CODE] = count
            store[end + _LENGTH] = stop - start
            for at in range(size):
                store[end + _TEXT + at] = _word(words, start + 8 * at, stop)
            new[row] = True
            count += 1
            end += _TEXT + size
        codes[row] = store[slots[slot] + _CODE]
    return np.flatnonzero(new), end
