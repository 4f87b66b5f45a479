"""`ingot generate`, and `ingot bench` for a language model's folder."""

from __future__ import annotations

import argparse
import io
import json
import logging
import os
import sys
from collections.abc import Iterable
from typing import Any

from ingot.error import Error
from ingot.generate.generator import Generator
from ingot.generate.settings import Settings
from ingot.generate.timing import measure

_INTERRUPTED = 130
_PIPE_CLOSED = 141
_UNREADABLE = "\ufffd"


def _parser(command: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"ingot {command}", description=description, allow_abbrev=False)
    parser.add_argument("model", metavar="FOLDER", help="or a name on the Hugging Face hub")
    parser.add_argument("--file", metavar="NAME", help="which of its ONNX files, as in model_q4.onnx")
    parser.add_argument("--device", default="auto", help="auto, cpu or cuda[:N]")
    parser.add_argument(
        "--precision", choices=["fp32", "tf32", "fp16", "bf16"], help="by default the model's own types"
    )
    parser.add_argument("--weight-precision", help="int4 or int8, to quantise the weights")
    parser.add_argument("--memory-limit", metavar="SIZE", help="as in 4GiB or 25%%")
    parser.add_argument("--threads", type=int, default=0, metavar="N", help="on the CPU; by default all")
    return parser


def _open(flags: argparse.Namespace, **more: Any) -> Generator:
    names = "file", "device", "precision", "weight_precision", "memory_limit", "threads"
    return Generator(flags.model, **{name: getattr(flags, name) for name in names}, **more)


def _print_as_it_comes(pieces: Iterable[str]) -> str:
    whole = ""
    for piece in pieces:
        print(piece, end="", flush=True)
        whole += piece
    print()
    return whole


def _as_turn(line: str) -> str:
    if "\0" in line or _UNREADABLE in line:
        raise Error(f"the input is not text in {sys.stdin.encoding}; save it in that encoding", "io")
    return line.removeprefix("\ufeff").removesuffix("\r")


def _chat(model: Generator, history: list[dict[str, str]], settings: Settings) -> None:
    while True:
        try:
            line = _as_turn(input("> " if sys.stdin.isatty() else ""))
            if not line.strip():
                continue
            asked = [*history, {"role": "user", "content": line}]
            answer = _print_as_it_comes(model.stream(asked if model.has_chat_template else line, **settings))
        except EOFError:
            return
        except Error as error:
            if not sys.stdin.isatty():
                raise
            print(f"ingot: {error}", file=sys.stderr)
        else:
            history = [*asked, {"role": "assistant", "content": answer}]


def _generate(words: list[str]) -> None:
    parser = _parser("generate", "Writes text with a language model. Without --prompt or --audio, it chats.")
    source = parser.add_mutually_exclusive_group()
    source.add_argument(
        "--prompt", metavar="TEXT", help="a message for a chat model, or else text to go on from"
    )
    source.add_argument("--audio", metavar="FILE", help="speech to transcribe, of any length")
    parser.add_argument("--raw", action="store_true", help="go on from the prompt, without the chat template")
    parser.add_argument("--system", metavar="TEXT", help="the chat's system message")
    parser.add_argument(
        "--language", metavar="CODE", help="of the speech, as in en; by default it is detected"
    )
    parser.add_argument("--max-tokens", type=int, metavar="N")
    parser.add_argument(
        "--temperature", type=float, metavar="T", help="0 takes the likeliest token each time"
    )
    parser.add_argument("--top-k", type=int, metavar="K")
    parser.add_argument("--top-p", type=float, metavar="P")
    parser.add_argument("--repetition-penalty", type=float, metavar="R")
    parser.add_argument("--seed", type=int, metavar="N")
    parser.add_argument("--stop", action="append", metavar="TEXT", help="end before this; it may be repeated")
    flags = parser.parse_args(words)
    if flags.language and flags.audio is None:
        parser.error("--language is for --audio")
    settings: Any = {name: value for name, value in vars(flags).items() if name in Settings.__annotations__}
    model = _open(flags)
    history = [{"role": "system", "content": flags.system}] if flags.system else []
    if history and (flags.raw or not model.has_chat_template):
        raise Error("--system needs the model's chat template")
    if flags.audio is not None:
        transcript = model.transcribe(flags.audio, language=flags.language, **settings)
        if transcript.language:
            print(f"language: {transcript.language}", file=sys.stderr)
        print(transcript.text)
    elif flags.prompt is None:
        _chat(model, history, settings)
    else:
        is_message = model.has_chat_template and not flags.raw
        prompt = [*history, {"role": "user", "content": flags.prompt}] if is_message else flags.prompt
        _print_as_it_comes(model.stream(prompt, **settings))


def _bench(words: list[str]) -> None:
    parser = _parser("bench", "Times a language model: to the first token, and each token after it.")
    parser.add_argument("--prompt-tokens", type=int, default=128, metavar="N")
    parser.add_argument("--max-tokens", type=int, default=64, metavar="N")
    parser.add_argument("--batch", type=int, default=1, metavar="N", help="requests at once")
    parser.add_argument("--runs", type=int, default=3, metavar="N")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    flags = parser.parse_args(words)
    if min(flags.prompt_tokens, flags.max_tokens - 1, flags.batch, flags.runs) < 1:
        parser.error("--prompt-tokens, --batch and --runs must be positive, and --max-tokens at least 2")
    model = _open(flags, max_batch=flags.batch)
    if flags.batch > 1 and not model.decoder.has_state_rows:
        raise Error("this export runs one request at a time; leave --batch out", "unsupported")
    speed = measure(model, flags.prompt_tokens, flags.max_tokens, flags.batch, flags.runs)
    first, rate = speed.seconds_to_first_token, flags.batch / speed.seconds_a_step
    if flags.json:
        print(
            json.dumps(
                {"device": model.decoder.device, "first_token_seconds": first, "tokens_per_second": rate}
            )
        )
        return
    print(f"Device       {model.decoder.device}")
    print(f"First token  {first * 1e3:.1f} ms, after a prompt of {flags.prompt_tokens}")
    print(f"Each step    {speed.seconds_a_step * 1e3:.2f} ms, at batch {flags.batch}")
    print(f"Tokens       {rate:.1f} a second")


def main(arguments: list[str]) -> int:
    """The words after `generate`. `ingot bench` passes its own after `--bench`."""
    for stream in sys.stdin, sys.stdout:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    logging.basicConfig(format="note: %(message)s")
    try:
        if arguments[:1] == ["--bench"]:
            _bench(arguments[1:])
        else:
            _generate(arguments)
    except Error as error:
        print(f"ingot: {error}", file=sys.stderr)
        return 1
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it again at exit.
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return _INTERRUPTED
    return 0
