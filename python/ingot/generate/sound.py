"""From a sound file, or samples in any usual form, to one channel at a model's rate."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingot import expect
from ingot.error import Error
from ingot.generate.extras import package
from ingot.generate.reading import read_bytes, whole_number
from ingot.generate.sound_file import decode

Samples = NDArray[np.float32]

_LOWEST_RATE, _HIGHEST_RATE = 4000, 768_000
RATE = whole_number(_LOWEST_RATE, _HIGHEST_RATE)
_BYTE_OF_SILENCE = 128


def _one_channel(audio: Any) -> Samples:
    try:
        samples = np.asarray(audio)
    except ValueError:
        raise Error("the sound's channels differ in length") from None
    if samples.ndim not in (1, 2):
        raise Error("give the sound as a file, or as samples of shape [time] or [time, channels]")
    if samples.dtype == np.uint8:
        samples = samples / _BYTE_OF_SILENCE - 1
    elif samples.dtype.kind == "i" and samples.itemsize < np.dtype(np.int64).itemsize:
        samples = samples / -float(np.iinfo(samples.dtype).min)
    elif samples.dtype.kind != "f":
        raise Error(f"the samples are {samples.dtype}; give floats from -1 to 1, or int16")
    if samples.ndim == 2:
        samples = samples.mean(axis=0 if 0 < len(samples) < samples.shape[1] else 1)
    return samples.astype(np.float32)


def samples_of(audio: Any, rate: int | None, wanted_rate: int) -> Samples:
    """`rate` is that of samples; a file knows its own."""
    if isinstance(audio, str | os.PathLike):
        path = Path(expect.path("audio", audio)).expanduser()
        samples, rate = decode(read_bytes(path), f"'{path}'")
    elif isinstance(audio, bytes) or hasattr(audio, "read"):
        samples, rate = decode(audio if isinstance(audio, bytes) else audio.read(), "the sound")
    else:
        samples, rate = _one_channel(audio), wanted_rate if rate is None else rate
    if not _LOWEST_RATE <= expect.number("rate", rate) <= _HIGHEST_RATE:
        raise Error(f"the sound's rate is {rate}; give {_LOWEST_RATE} to {_HIGHEST_RATE} samples a second")
    if not np.isfinite(samples).all():
        raise Error("the sound has samples that are not finite")
    return samples if rate == wanted_rate else package("soxr").resample(samples, rate, wanted_rate)
