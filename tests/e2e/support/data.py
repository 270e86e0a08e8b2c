"""Seeded payloads."""

import random

KIB = 1024
MIB = 1024 * KIB


def payload(size, seed=0):
    """Bytes without a pattern, the same for the same arguments."""
    return random.Random(seed).randbytes(size)


def first_difference(left, right):
    """The offset of the first byte that differs, or else the shorter length."""
    low, high = 0, min(len(left), len(right))
    while low < high:
        middle = (low + high) // 2
        if left[low:middle + 1] == right[low:middle + 1]:
            low = middle + 1
        else:
            high = middle
    return low
