from __future__ import annotations

import os
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast, overload

import numpy as np

from ingot import _native, expect
from ingot.engine import Engine
from ingot.error import Error
from ingot.generate.folder import find_model
from ingot.generate.settings import Defaults, Settings
from ingot.generate.sound import samples_of
from ingot.generate.speech import OF_THE_PREPROCESSOR, Spectrogram, SpeechTokens, Transcript
from ingot.generate.streams import TextStream, TokenStream
from ingot.generate.text import Messages, Text
from ingot.options import Options, to_native
from ingot.tensors import host_item

if TYPE_CHECKING:
    from typing_extensions import Unpack

Prompt = str | Messages


def _all_of(stream: TokenStream) -> list[int]:
    return [token for tokens in stream for token in tokens]


class Generator:
    """A language model that writes text. Calls from any number of threads share one running batch.

    `model` is a folder or a name on the Hugging Face hub, with an ONNX export. `file` chooses among its
    variants, as in "model_q4.onnx". The other options are those of `ingot.load`.
    """

    def __init__(
        self,
        model: str | os.PathLike[str],
        *,
        file: str | None = None,
        max_batch: int = 32,
        prompt_chunk: int = 512,
        threads: int = 0,
        **options: Unpack[Options],
    ) -> None:
        self._folder = find_model(
            expect.path("model", model), None if file is None else expect.text("file", file)
        )
        self._defaults, self._text = Defaults(self._folder), Text(self._folder)
        self._max_batch = expect.integer("max_batch", max_batch)
        files = {
            name: str(getattr(self._folder, name) or "") for name in ("decoder", "encoder", "first_decoder")
        }
        sizes = {
            "context_length": expect.integer(
                "the model's context length", self._defaults.context_length, bits=64
            ),
            "max_batch": self._max_batch,
            "prompt_chunk": expect.integer("prompt_chunk", prompt_chunk),
            "threads": expect.integer("threads", threads),
        }
        self._native = _native.Generator(files | sizes, to_native(options))
        self.decoder = Engine(self._native.decoder())
        encoder = self._native.encoder()
        self.encoder = None if encoder is None else Engine(encoder)

    @property
    def context_length(self) -> int | None:
        """The most tokens, with the prompt's."""
        return self._defaults.context_length or None

    @property
    def has_chat_template(self) -> bool:
        return self._text.chat_template is not None

    def encode(self, prompt: Prompt) -> list[int]:
        """Text as it is, or chat messages in the model's template."""
        if not isinstance(prompt, str | Sequence):
            raise Error(f"the prompt is a {type(prompt).__name__}; give text, or a list of chat messages")
        return self._text.encode(prompt)

    def decode(self, ids: Sequence[int]) -> str:
        tokens = expect.sizes("ids", ids)
        if not all(0 <= token < 1 << 32 for token in tokens):
            raise Error("the ids hold a number that is no token's")
        return self._text.decode(tokens)

    def _start_with_source(self, source: Any, settings: dict[str, Any]) -> TokenStream:
        assert self.encoder is not None
        port = next(tensor for tensor in self.encoder.inputs if tensor.name != "attention_mask")
        inputs = [host_item(port.name, np.asarray(source, port.dtype), None)]
        return TokenStream(self._native.start(self._defaults.first_tokens(), inputs, settings))

    def _start(self, ids: Sequence[int], settings: dict[str, Any]) -> TokenStream:
        prompt = expect.sizes("the prompt's ids", ids)
        if self.encoder is None:
            return TokenStream(self._native.start(prompt, [], settings))
        if not any(tensor.name == "input_ids" for tensor in self.encoder.inputs):
            raise Error("this model's encoder takes no text; for speech, use transcribe or --audio")
        if not prompt:
            raise Error("the prompt has no tokens")
        if self.context_length and len(prompt) > self.context_length:
            limit = f"the model's context has {self.context_length}"
            raise Error(f"the prompt has {len(prompt)} tokens, but {limit}; shorten it", "bad_shape")
        return self._start_with_source([prompt], settings)

    def stream_ids(self, ids: Sequence[int], **settings: Unpack[Settings]) -> TokenStream:
        """The new ids, as they come. The last is the stop token, if one ends them."""
        if settings.get("stop"):
            raise Error("stop strings are for text; with ids, give stop_tokens")
        return self._start(ids, self._defaults.to_native(settings))

    def generate_ids(self, prompts: Sequence[Sequence[int]], **settings: Unpack[Settings]) -> list[list[int]]:
        """The new ids of each prompt."""
        streams = [self.stream_ids(ids, **settings) for ids in expect.items("prompts", prompts)]
        return [_all_of(stream) for stream in streams]

    def stream(self, prompt: Prompt, **settings: Unpack[Settings]) -> TextStream:
        """The new text, in pieces as they come."""
        native, stop = self._defaults.to_native(settings), self._defaults.stop_strings(settings)
        ids = self.encode(prompt)
        if prompt == "" and not ids:
            ids = [token for token in [self._defaults.config.get("bos_token_id")] if token is not None]
        # A chat's turn ends with the tokenizer's token, whatever the model's other files say.
        if settings.get("stop_tokens") is None and not (isinstance(prompt, str) and native["stop_tokens"]):
            native["stop_tokens"] += self._text.end_tokens
        goes_on = isinstance(prompt, str) and self.encoder is None
        return TextStream(
            self._start(ids, native), self._text, stop, native["stop_tokens"], ids[-4:] if goes_on else []
        )

    @overload
    def generate(self, prompt: Prompt, **settings: Unpack[Settings]) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def generate(self, prompt: Sequence[Prompt], **settings: Unpack[Settings]) -> list[str]: ...
    def generate(self, prompt: Prompt | Sequence[Prompt], **settings: Unpack[Settings]) -> str | list[str]:
        """The new text for a prompt or for chat messages; or for each of a list of them."""
        if isinstance(prompt, Mapping):
            raise Error("the prompt is a dict; give text, or a list of chat messages")
        items = [] if isinstance(prompt, str) else expect.items("prompt", prompt)
        if isinstance(prompt, str) or (items and isinstance(items[0], Mapping)):
            return "".join(
                self.stream(cast(Prompt, prompt if isinstance(prompt, str) else items), **settings)
            )
        streams = [self.stream(each, **settings) for each in items]
        return ["".join(stream) for stream in streams]

    @cached_property
    def _spectrogram(self) -> Spectrogram:
        return Spectrogram(
            self._folder.config("preprocessor_config.json", OF_THE_PREPROCESSOR) if self.encoder else {}
        )

    def _transcribe_pieces(self, pieces: Sequence[Any], settings: dict[str, Any]) -> Iterator[list[int]]:
        """A batch at a time, so that hours of sound need no more memory than minutes."""
        running: deque[TokenStream] = deque()
        for piece in pieces:
            running.append(self._start_with_source(self._spectrogram.features(piece), settings))
            if len(running) == self._max_batch:
                yield _all_of(running.popleft())
        yield from map(_all_of, running)

    def transcribe(
        self,
        audio: Any,
        *,
        rate: int | None = None,
        language: str | None = None,
        task: str = "transcribe",
        **settings: Unpack[Settings],
    ) -> Transcript:
        """Speech of any length, from a sound file or from samples at `rate`. It finds the language itself."""
        if settings.get("stop"):
            raise Error("a transcript takes no stop strings")
        spectrogram, special = self._spectrogram, SpeechTokens(self._defaults.config)
        native = self._defaults.to_native(settings)
        native["choices"] = special.choices(language, task)
        if settings.get("max_tokens") is None:
            native["max_tokens"] = self.context_length or native["max_tokens"]
        first = len(native["choices"])
        native["max_tokens"] += first
        pieces = spectrogram.pieces(samples_of(audio, rate, spectrogram.rate))
        results = list(self._transcribe_pieces(pieces, native))
        languages = Counter(special.language_of(tokens) for tokens in results)
        text = "".join(self._text.decode(tokens[first:]) for tokens in results)
        return Transcript(text.strip(), languages.most_common(1)[0][0] if results else language)
