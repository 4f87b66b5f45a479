"""From samples to what a speech model's encoder takes, and from its tokens to a transcript."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingot.error import Error
from ingot.generate.reading import whole_number
from ingot.generate.sound import RATE, Samples

OF_THE_PREPROCESSOR = {
    "sampling_rate": RATE,
    "n_fft": whole_number(16, 4096),
    "hop_length": whole_number(16, 2048),
    "chunk_length": whole_number(1, 300),
    "feature_size": whole_number(1, 1024),
}

# A long sound is cut where it is quietest, within the last seconds that a piece has room for.
_SECONDS_SEARCHED = 5
_SECONDS_OF_PAUSE = 0.2
_LOUDEST_SILENCE = 1e-4  # Three steps of 16 bits, as dither makes.
# Slaney's mel scale is linear up to 1 kHz, and logarithmic beyond.
_HERTZ_PER_MEL = 200 / 3
_MELS_AT_KNEE = 15
_LOG_STEP = np.log(6.4) / 27
_QUIETEST_POWER = 1e-10
_DECADES_KEPT = 8


@dataclass(frozen=True)
class Transcript:
    text: str
    language: str | None
    """Its code, such as "en". None for a model that knows only one."""


def _to_hertz(mels: NDArray[np.float64]) -> NDArray[np.float64]:
    beyond = _MELS_AT_KNEE * np.exp(_LOG_STEP * (mels - _MELS_AT_KNEE))
    return np.where(mels < _MELS_AT_KNEE, mels, beyond) * _HERTZ_PER_MEL


def _mel_filters(bands: int, frame: int, rate: int) -> NDArray[np.float64]:
    """Triangles of equal area, [bands, frequencies]."""
    highest = _MELS_AT_KNEE + np.log(rate / 2 / (_MELS_AT_KNEE * _HERTZ_PER_MEL)) / _LOG_STEP
    corners = _to_hertz(np.linspace(0, highest, bands + 2, dtype=np.float64))
    frequencies = np.fft.rfftfreq(frame, 1 / rate)
    triangles = [np.interp(frequencies, corners[band : band + 3], [0, 1, 0]) for band in range(bands)]
    return np.array(np.array(triangles) * (2 / (corners[2:] - corners[:-2]))[:, None])


class Spectrogram:
    """The log-mel features that preprocessor_config.json describes."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        try:
            self.rate, self._frame, self._hop = config["sampling_rate"], config["n_fft"], config["hop_length"]
            self._samples = config["chunk_length"] * self.rate
            self._filters = _mel_filters(config["feature_size"], self._frame, self.rate)
        except KeyError as key:
            raise Error(f"this is no speech model: it has no preprocessor_config.json with {key}") from None

    def pieces(self, samples: Samples) -> list[Samples]:
        pieces, pause = [], int(_SECONDS_OF_PAUSE * self.rate)
        while len(samples) > self._samples:
            first = max(self._samples - _SECONDS_SEARCHED * self.rate, self._samples // 2)
            energy = np.cumsum(np.square(samples[first : self._samples], dtype=np.float64))
            end = first + int(np.argmin(energy[pause:] - energy[:-pause])) + pause // 2
            pieces.append(samples[:end])
            samples = samples[end:]
        # A model makes up words for silence.
        return [piece for piece in (*pieces, samples) if np.abs(piece).max(initial=0) > _LOUDEST_SILENCE]

    def features(self, piece: Samples) -> Samples:
        """[1, bands, frames]"""
        padded = np.pad(np.pad(piece, (0, self._samples - len(piece))), self._frame // 2, mode="reflect")
        frames = np.lib.stride_tricks.sliding_window_view(padded, self._frame)[:: self._hop][:-1]
        power = np.abs(np.fft.rfft(frames * np.hanning(self._frame + 1)[:-1])) ** 2
        decades = np.log10(np.maximum(self._filters @ power.T, _QUIETEST_POWER))
        return np.array((np.maximum(decades, decades.max() - _DECADES_KEPT)[None] + 4) / 4, np.float32)


class SpeechTokens:
    """The tokens that come before a transcript, as generation_config.json names them."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        self._config = config
        self.languages: dict[str, int] = {
            name.strip("<|>"): token for name, token in config.get("lang_to_id", {}).items()
        }

    def choices(self, language: str | None, task: str) -> list[list[int]]:
        tasks = self._config.get("task_to_id", {})
        if language is not None and language not in (self.languages or ["en"]):
            raise Error(
                f"the model has no language '{language}'; it has {', '.join(self.languages or ['en'])}"
            )
        if task not in (tasks or ["transcribe"]):
            raise Error(f"the model has no task '{task}'; it has {', '.join(tasks or ['transcribe'])}")
        choices = []
        if self.languages:
            choices.append([self.languages[language]] if language else list(self.languages.values()))
        if tasks:
            choices.append([tasks[task]])
        if "no_timestamps_token_id" in self._config:
            choices.append([self._config["no_timestamps_token_id"]])
        return choices

    def language_of(self, tokens: list[int]) -> str | None:
        return next((name for name, token in self.languages.items() if [token] == tokens[:1]), None)
