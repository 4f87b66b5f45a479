"""Between text and tokens."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from typing import Any, NoReturn

from ingot.error import Error
from ingot.generate.extras import package
from ingot.generate.folder import ModelFolder
from ingot.generate.reading import TEXT, Kind, read_text

Messages = Sequence[Mapping[str, Any]]


def _is_named_template(value: Any) -> bool:
    return isinstance(value, dict) and TEXT.fits(value.get("name")) and TEXT.fits(value.get("template"))


def _is_token(value: Any) -> bool:
    return TEXT.fits(value.get("content") if isinstance(value, dict) else value)


_TEMPLATES = Kind(
    "text, or a list of objects with a name and a template",
    lambda value: all(map(_is_named_template, value)) if isinstance(value, list) else TEXT.fits(value),
)
_OF_THE_TOKENIZER = {
    "chat_template": _TEMPLATES,
    "eos_token": Kind("text, or an object with that as its content", _is_token),
}


def _whole(text: str) -> str:
    """Without lone surrogates, which the tokenizer refuses."""
    return text.encode(errors="replace").decode()


@contextmanager
def _blaming(cause: str) -> Iterator[None]:
    """A template can raise anything, and a tokenizer's panic is not even an Exception."""
    try:
        yield
    except (Error, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:
        raise Error(f"{cause}: {error}", "bad_model") from None


def _refuse_messages(reason: str) -> NoReturn:
    raise Error(f"the model's chat template refuses these messages: {reason}")


def _to_json(value: object, ensure_ascii: bool = False, **options: Any) -> str:
    """Jinja's own filter escapes for HTML."""
    return json.dumps(value, ensure_ascii=ensure_ascii, **options)


def _template_environment() -> Any:
    class GenerationTag(package("jinja2.ext").Extension):  # type: ignore[misc]
        """It marks the assistant's text for training, and prints that as it is."""

        tags = frozenset({"generation"})

        def parse(self, parser: Any) -> Any:
            next(parser.stream)
            return parser.parse_statements(("name:endgeneration",), drop_needle=True)

    # A template comes with the model, so it must not reach Python's objects.
    environment = package("jinja2.sandbox").ImmutableSandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=[GenerationTag, "jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = _to_json
    environment.globals["raise_exception"] = _refuse_messages
    environment.globals["strftime_now"] = lambda pattern: datetime.now().strftime(pattern)
    return environment


class Text:
    def __init__(self, folder: ModelFolder) -> None:
        self._folder = folder
        self._config = folder.config("special_tokens_map.json", _OF_THE_TOKENIZER)
        self._config |= folder.config("tokenizer_config.json", _OF_THE_TOKENIZER)
        self._special = {
            name: token.get("content") if isinstance(token, dict) else token
            for name, token in self._config.items()
            if name.endswith("_token") and _is_token(token)
        }

    @cached_property
    def tokenizer(self) -> Any:
        if (path := self._folder.find("tokenizer.json")) is None:
            raise Error(f"{self._folder.root} has no tokenizer.json; add it, or use generate_ids", "io")
        kind, text = package("tokenizers").Tokenizer, read_text(path)
        with _blaming(f"{path} is not a tokenizer"):
            tokenizer = kind.from_str(text)
        tokenizer.no_truncation()
        tokenizer.no_padding()
        return tokenizer

    @cached_property
    def end_tokens(self) -> list[int]:
        token = self.tokenizer.token_to_id(_whole(self._special.get("eos_token") or ""))
        return [] if token is None else [token]

    @cached_property
    def chat_template(self) -> str | None:
        if path := self._folder.find("chat_template.jinja"):
            return read_text(path)
        config = self._folder.config("chat_template.json", _OF_THE_TOKENIZER) | self._config
        template = config.get("chat_template")
        if isinstance(template, list):
            template = next((each["template"] for each in template if each["name"] == "default"), None)
        return template or None

    @cached_property
    def _compiled_template(self) -> Any:
        return _template_environment().from_string(self.chat_template)

    def render(self, messages: Messages) -> str:
        if self.chat_template is None:
            raise Error("the model has no chat template; give it a prompt as text")
        if not all(isinstance(message, Mapping) and "role" in message for message in messages):
            raise Error('give each message as in {"role": "user", "content": "Hello"}')
        with _blaming("the model's chat template fails"):
            return str(
                self._compiled_template.render(
                    messages=list(messages), add_generation_prompt=True, **self._special
                )
            )

    def encode(self, prompt: str | Messages) -> list[int]:
        # A template writes the special tokens itself.
        text = prompt if isinstance(prompt, str) else self.render(prompt)
        with _blaming("the model's tokenizer fails"):
            return list(self.tokenizer.encode(_whole(text), add_special_tokens=isinstance(prompt, str)).ids)

    def decode(self, tokens: Sequence[int]) -> str:
        with _blaming("the model's tokenizer fails"):
            return str(self.tokenizer.decode(tokens, skip_special_tokens=True))
