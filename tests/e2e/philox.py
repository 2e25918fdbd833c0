"""The device's random numbers, as the manual defines them."""

import numpy as np


def philox(first, second, key):
    """Philox 2x32 with 10 rounds, of a counter's two words."""
    first, second = np.broadcast_arrays(np.uint64(first), np.uint64(second))
    for _ in range(10):
        product = first * np.uint64(0xD256D193)
        first, second = (product >> 32) ^ np.uint64(key) ^ second, product & 0xFFFFFFFF
        key = (key + 0x9E3779B9) & 0xFFFFFFFF
    return first, second


def key_of(seed):
    """Of a float, Dropout's integer, or the label of a node that has no seed."""
    if not isinstance(seed, str):
        return seed if isinstance(seed, int) else int(np.float32(seed).view(np.uint32))
    key = 0x811C9DC5
    for byte in seed.encode():
        key = (key ^ byte) * 0x01000193 & 0xFFFFFFFF
    return key


def uniform(shape, seed):
    words, _ = philox(np.arange(np.prod(shape, dtype=int)), 0, key_of(seed))
    return np.float32((words >> 8) / 2**24).reshape(shape)
