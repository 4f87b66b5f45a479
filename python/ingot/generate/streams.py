"""A request's tokens and text, as they come."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ingot import _native
from ingot.generate.text import Text

_FINISHES = (None, "stop_token", "max_tokens", "context_length", "cancelled")
_UNFINISHED_CHARACTER = "\ufffd"


class TokenStream(Iterator[list[int]]):
    """Gives the new ids, a few at a time. Closing or dropping it cancels the request."""

    def __init__(self, native: _native.Generation) -> None:
        self._native = native

    def __next__(self) -> list[int]:
        while (tokens := self._native.next()) is not None:
            if tokens:
                return tokens
        raise StopIteration

    def close(self) -> None:
        self._native.cancel()

    @property
    def finish(self) -> str | None:
        """Why it ended: "stop_token", "max_tokens", "context_length" or "cancelled". None until then."""
        return _FINISHES[self._native.finish()]

    @property
    def reused_tokens(self) -> int:
        """The prompt's tokens that an earlier request had left in the cache."""
        return self._native.reused_tokens()


class TextStream(Iterator[str]):
    """Gives pieces of text, which end with whole characters. Closing or dropping it cancels the request."""

    def __init__(
        self,
        tokens: TokenStream,
        text: Text,
        stop: Sequence[str],
        stop_tokens: Sequence[int],
        before: Sequence[int],
    ) -> None:
        self.tokens = tokens
        self._text, self._stop, self._stop_tokens = text, stop, set(stop_tokens)
        # A token's text depends on the one before it, as in whether it begins with a space.
        self._window, self._known = list(before), len(before)
        self._held = ""
        self._is_stopped = False

    @property
    def finish(self) -> str | None:
        """As a TokenStream's, or "stop_string"."""
        return "stop_string" if self._is_stopped else self.tokens.finish

    def close(self) -> None:
        self.tokens.close()

    def _decode(self, is_last: bool) -> str:
        known, whole = self._text.decode(self._window[: self._known]), self._text.decode(self._window)
        if not is_last and (whole.endswith(_UNFINISHED_CHARACTER) or len(whole) <= len(known)):
            return ""
        self._window = self._window[self._known :]
        self._known = len(self._window)
        return whole[len(known) :]

    def _release(self, is_last: bool) -> str:
        """What is held, but for an end that may yet become a stop string."""
        held = self._held
        if found := [held.index(stop) for stop in self._stop if stop in held]:
            self._is_stopped = True
            self.close()
            return held[: min(found)]
        begun = [size for stop in self._stop for size in range(len(stop)) if held.endswith(stop[:size])]
        end = len(held) - (0 if is_last else max(begun, default=0))
        self._held = held[end:]
        return held[:end]

    def __next__(self) -> str:
        while not self._is_stopped:
            tokens = next(self.tokens, None)
            self._window += [token for token in tokens or () if token not in self._stop_tokens]
            self._held += self._decode(is_last=tokens is None)
            if piece := self._release(is_last=tokens is None):
                return piece
            if tokens is None:
                break
        raise StopIteration
