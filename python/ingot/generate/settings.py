"""How to generate: a call's keyword arguments, over the defaults of the model's files."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from ingot import expect
from ingot.error import Error
from ingot.generate.folder import ModelFolder
from ingot.generate.reading import FLAG, INTEGER, NUMBER, TEXT, by_name, one_or_more

_logger = logging.getLogger("ingot")

_USUAL_MAX_TOKENS = 256
_USUAL_TOP_K = 50  # As in transformers.

_CONTEXT_LENGTHS = ("context_length", "max_target_positions", "max_position_embeddings", "n_positions")
_TOKENS = dict.fromkeys(
    ("bos_token_id", "eos_token_id", "decoder_start_token_id", "forced_bos_token_id", "forced_eos_token_id"),
    one_or_more(INTEGER),
)
_OF_THE_MODEL = _TOKENS | dict.fromkeys(_CONTEXT_LENGTHS, INTEGER)
_OF_GENERATION = _TOKENS | {
    "do_sample": FLAG,
    "max_new_tokens": INTEGER,
    "temperature": NUMBER,
    "top_k": INTEGER,
    "top_p": NUMBER,
    "repetition_penalty": NUMBER,
    "stop_strings": one_or_more(TEXT),
    "suppress_tokens": one_or_more(INTEGER),
    "begin_suppress_tokens": one_or_more(INTEGER),
    "no_timestamps_token_id": INTEGER,
    "lang_to_id": by_name(INTEGER),
    "task_to_id": by_name(INTEGER),
}

# What generation_config.json may ask for and Ingot lacks, each with the value that asks for nothing.
_LACKING = {
    "num_beams": 1,
    "num_return_sequences": 1,
    "no_repeat_ngram_size": 0,
    "encoder_no_repeat_ngram_size": 0,
    "encoder_repetition_penalty": 1,
    "min_length": 0,
    "min_new_tokens": 0,
    "min_p": 0,
    "typical_p": 1,
    "epsilon_cutoff": 0,
    "eta_cutoff": 0,
    "penalty_alpha": 0,
    "guidance_scale": 1,
    "bad_words_ids": None,
    "force_words_ids": None,
    "forced_eos_token_id": None,
    "sequence_bias": None,
    "exponential_decay_length_penalty": None,
    "return_timestamps": False,
}


class Settings(TypedDict, total=False):
    max_tokens: int | None
    """The most new tokens."""
    temperature: float | None
    """0 takes the likeliest token each time."""
    top_k: int | None
    """Draws among this many of the likeliest tokens. 0 is all."""
    top_p: float | None
    """Draws among the likeliest tokens that add up to this."""
    repetition_penalty: float | None
    """Above 1, the tokens so far become less likely."""
    seed: int | None
    """The same seed gives the same draws, in any batch."""
    stop: str | Sequence[str] | None
    """The text ends before the first of these."""
    stop_tokens: Sequence[int] | None
    """In place of the model's own. Each ends the text."""


def _as_list(ids: Any) -> list[int]:
    return [] if ids is None else expect.sizes("a list of tokens", [ids] if isinstance(ids, int) else ids)


class Defaults:
    def __init__(self, folder: ModelFolder) -> None:
        genai = folder.config("genai_config.json", {"model": _OF_THE_MODEL, "search": _OF_GENERATION})
        model = folder.config("config.json", {**_OF_THE_MODEL, "text_config": _OF_THE_MODEL})
        model |= model["text_config"]
        known = model | genai["model"]
        tokens = {name: value for name, value in known.items() if name in _TOKENS}
        self.config = tokens | genai["search"] | folder.config("generation_config.json", _OF_GENERATION)
        # Relative positions have no end, whatever length the model was trained at.
        is_unbounded = "relative_attention_num_buckets" in model
        lengths = (known[key] for key in _CONTEXT_LENGTHS if known.get(key, 0) > 0)
        self.context_length = 0 if is_unbounded else next(lengths, 0)
        lacking = [
            f"{key}={self.config[key]}"
            for key, idle in _LACKING.items()
            if self.config.get(key, idle) not in (idle, [])
        ]
        if lacking:
            _logger.warning(
                "the model's settings ask for %s, which Ingot lacks; it generates without", ", ".join(lacking)
            )

    def to_native(self, given: Settings) -> dict[str, Any]:
        if unknown := given.keys() - Settings.__annotations__.keys():
            raise Error(f"'{min(unknown)}' is not a setting; they are {', '.join(Settings.__annotations__)}")
        chosen: Mapping[str, Any] = {name: value for name, value in given.items() if value is not None}
        config = self.config
        samples = config.get("do_sample") or "top_k" in chosen or "top_p" in chosen
        usual = {
            "max_tokens": config.get("max_new_tokens", _USUAL_MAX_TOKENS),
            "temperature": config.get("temperature", 1) if samples else 0,
            # Files that were written for other servers have -1 and 0 for no limit.
            "top_k": max(config.get("top_k", _USUAL_TOP_K), 0),
            "top_p": config.get("top_p") or 1,
            "repetition_penalty": config.get("repetition_penalty", 1),
            "stop_tokens": config.get("eos_token_id"),
        }
        values = usual | dict(chosen)
        seed = values.get("seed")
        return {
            **{name: expect.integer(name, values[name], bits=64) for name in ("max_tokens", "top_k")},
            **{
                name: expect.number(name, values[name])
                for name in ("temperature", "top_p", "repetition_penalty")
            },
            "seed": None if seed is None else expect.integer("seed", seed, bits=65) % (1 << 64),
            "stop_tokens": _as_list(values["stop_tokens"]),
            "choices": [[token] for token in _as_list(config.get("forced_bos_token_id"))],
            "suppressed": _as_list(config.get("suppress_tokens")),
            "suppressed_at_first": _as_list(config.get("begin_suppress_tokens")),
        }

    def stop_strings(self, given: Settings) -> list[str]:
        stop = given.get("stop")
        stop = self.config.get("stop_strings", []) if stop is None else stop
        strings = [stop] if isinstance(stop, str) else expect.texts("stop", stop)
        if "" in strings:
            raise Error("a stop string is empty")
        return strings

    def first_tokens(self) -> list[int]:
        """Of the decoder of a model with an encoder."""
        if "decoder_start_token_id" not in self.config:
            raise Error(
                "the model has an encoder, but its config.json has no decoder_start_token_id", "bad_model"
            )
        return _as_list(self.config["decoder_start_token_id"])
