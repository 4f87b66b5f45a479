"""The seeds of random operators."""

from ingot import _native
from ingot.error import Error


def as_seed(seed: object) -> int:
    if not hasattr(seed, "__index__") or not 0 <= seed.__index__() < 2**64:
        raise Error(f"a seed must be a whole number from 0 to 2**64 - 1, not {seed!r}")
    return int(seed.__index__())


def set_seed(seed: int | None) -> None:
    """Makes the random operators of this process reproducible. With None they are unpredictable again."""
    if seed is None:
        _native.clear_seed()
    else:
        _native.set_seed(as_seed(seed))
