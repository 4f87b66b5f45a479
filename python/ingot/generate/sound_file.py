"""Decodes all the sound that a file has, whatever it says of its length, and notes if that is too little."""

from __future__ import annotations

import io
import logging
import math
import os
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingot.error import Error
from ingot.generate.extras import package

_logger = logging.getLogger("ingot")

_SAMPLES_A_BLOCK = 1 << 13  # A read that fails loses its block.
# A writer to a pipe cannot go back to give the length, so it gives 0, or nearly 2 GiB, or more.
_LEAST_PLACEHOLDER = 0x7F00_0000
_EMPTY_DATA, _ENDLESS_DATA = b"data\0\0\0\0", b"data\xff\xff\xff\xff"
_RIFF_HEADER_BYTES = 8
# Some writers count the header too, or are a frame off.
_SECONDS_OVERLOOKED = 0.1
# libsndfile shortens WAV and its like to what is there, and tells only its log.
_SIZES_IN_LOG = re.compile(r"^ *(?:data|SSND|Data Size|Riff size|riff) *: (\d+) \(should be (\d+)\)", re.M)
_NO_END_IN_LOG = "lacks an end-of-stream bit"
_ID3_HEADER_BYTES = 10
# In the first frame, after its header and side information: a tag, odd flags, and a count that is not 0.
_MP3_FRAME_COUNT = re.compile(rb".{13,38}(?:Xing|Info)\0\0\0[\1\3\5\7\x09\x0b\x0d\x0f](?!\0{4})", re.S)


@dataclass(frozen=True)
class _Sound:
    samples: NDArray[np.float32]
    rate: int
    format: str
    stated_frames: int
    log: str
    breaks_off: bool


def _read(source: Any, may_break_off: bool = False) -> _Sound:
    soundfile, blocks = package("soundfile"), [np.zeros(0, np.float32)]

    class Stream(soundfile.SoundFile):  # type: ignore[misc,name-defined]
        """A file that was written to a pipe does not know its length, and cannot seek to its end."""

        def seekable(self) -> bool:
            return False

    with Stream(source) as file:
        breaks_off = False
        try:
            while len(block := file.read(_SAMPLES_A_BLOCK // file.channels, "float32", always_2d=True)):
                blocks.append(block.mean(axis=1))
        except soundfile.LibsndfileError:
            if not may_break_off:
                raise
            breaks_off = True
        samples = np.concatenate(blocks)
        return _Sound(samples, file.samplerate, file.format, file.frames, file.extra_info, breaks_off)


@contextmanager
def _piped(content: bytes) -> Iterator[int]:
    """A file descriptor to read it from. libsndfile closes that, even if it fails to open it."""
    reading, writing = os.pipe()

    def write() -> None:
        with os.fdopen(writing, "wb") as pipe:
            pipe.write(content)

    with ThreadPoolExecutor(1) as writer:
        writer.submit(write)
        yield reading


def _without_id3(mp3: bytes) -> bytes:
    while mp3.startswith(b"ID3"):
        size_in_sevens = reversed(mp3[_ID3_HEADER_BYTES - 4 : _ID3_HEADER_BYTES])
        mp3 = mp3[_ID3_HEADER_BYTES + sum(bits << 7 * place for place, bits in enumerate(size_in_sevens)) :]
    return mp3


def _has_guessed_length(sound: _Sound, content: bytes) -> bool:
    return sound.format == "MP3" and not _MP3_FRAME_COUNT.match(_without_id3(content))


def _is_unfinished_wav(content: bytes) -> bool:
    size = int.from_bytes(content[4:_RIFF_HEADER_BYTES], "little")
    return content.startswith(b"RIFF") and _RIFF_HEADER_BYTES + size != len(content)


def _read_to_end(content: bytes) -> _Sound:
    """libsndfile stops at the length that it has found, even where that is a placeholder or its own guess."""
    sound = _read(io.BytesIO(content))
    if sound.stated_frames == 0 and _is_unfinished_wav(content):
        return _read(io.BytesIO(content.replace(_EMPTY_DATA, _ENDLESS_DATA, 1)))
    if _has_guessed_length(sound, content):
        # From a pipe it guesses nothing, and it fails on a last frame that is not whole.
        with _piped(_without_id3(content)) as pipe:
            piped = _read(pipe, may_break_off=True)
        return replace(piped, samples=max(piped.samples, sound.samples, key=len))
    return sound


def _promised_frames(sound: _Sound, content: bytes) -> float:
    """Infinite if the file tells only that there should be more."""
    frames = len(sound.samples)
    if sizes := _SIZES_IN_LOG.search(sound.log):
        promised, present = map(int, sizes.groups())
        if promised >= _LEAST_PLACEHOLDER or promised < present:
            return frames
        return frames * promised / present if frames and present else math.inf
    if sound.breaks_off or _NO_END_IN_LOG in sound.log:
        return math.inf
    is_stated = sound.stated_frames < _LEAST_PLACEHOLDER and not _has_guessed_length(sound, content)
    return sound.stated_frames if is_stated else frames


def decode(content: bytes, name: str) -> tuple[NDArray[np.float32], int]:
    """The mean of its channels, and their rate."""
    soundfile = package("soundfile")
    try:
        sound = _read_to_end(content)
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(".")
        raise Error(f"cannot read {name}: {cause}; give a whole WAV, FLAC, OGG or MP3 file", "io") from None
    heard, promised = len(sound.samples) / sound.rate, _promised_frames(sound, content) / sound.rate
    if promised - heard > _SECONDS_OVERLOOKED:
        of_all = "" if math.isinf(promised) else f" of its {promised:.1f}"
        _logger.warning("%s is cut off after %.1f%s seconds; the transcript ends there", name, heard, of_all)
    return sound.samples, sound.rate
