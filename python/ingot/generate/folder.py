"""Finds a model's files, in a folder or on the Hugging Face hub."""

from __future__ import annotations

import os
import re
import shlex
from dataclasses import dataclass
from glob import escape
from http import HTTPStatus
from pathlib import Path, PurePosixPath
from typing import Any

from ingot.error import Error
from ingot.generate.extras import package
from ingot.generate.reading import Kinds, read_config

# The best first. A suffix names a variant, as in model_q4.onnx.
_DECODERS = ("model", "decoder_model_merged", "decoder_with_past_model")
_DECODER = re.compile(rf"({'|'.join(_DECODERS)})(_\w+)?\.onnx")
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_SMALL_FILES = ("*config.json", "tokenizer.json", "special_tokens_map.json", "chat_template.*")
_DEEPEST_FOLDER = 3
_REFUSALS = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)
_REMEDY_FOR_REFUSAL = "Check the name. A private or gated model needs `hf auth login`"


@dataclass(frozen=True)
class ModelFolder:
    root: Path
    decoder: Path
    encoder: Path | None
    first_decoder: Path | None

    def find(self, name: str) -> Path | None:
        """Beside the decoder, or in a folder above it."""
        folders = [self.decoder.parent, *self.decoder.parent.parents]
        places = (folder / name for folder in folders if folder.is_relative_to(self.root))
        return next((place for place in places if os.path.lexists(place)), None)

    def config(self, name: str, kinds: Kinds) -> dict[str, Any]:
        return read_config(self.find(name), kinds)


def _export_command(source: str, config: dict[str, Any]) -> str:
    task = "text-generation"
    if config.get("is_encoder_decoder"):
        task = "automatic-speech-recognition" if "num_mel_bins" in config else "text2text-generation"
    return f"optimum-cli export onnx --model {shlex.quote(source)} --task {task}-with-past OUTPUT_FOLDER"


def _rank(name: str) -> tuple[bool, int, int, str]:
    path = PurePosixPath(name)
    match = _DECODER.fullmatch(path.name)
    stem, variant = match.groups() if match else ("model", None)
    return variant is not None, _DECODERS.index(stem), len(path.parts), name


def _choose_decoder(source: str, names: list[str], file: str | None) -> str | None:
    # macOS leaves a file such as ._model.onnx beside each that it copies.
    graphs = [name for name in names if name.endswith(".onnx") and "/._" not in f"/{name}"]
    if file is not None:
        named = [name for name in graphs if file in (name, PurePosixPath(name).name)]
        if not named:
            raise Error(f"{source} has no file '{file}'; it has {', '.join(graphs) or 'no ONNX file'}", "io")
        return min(named, key=_rank)
    # onnxruntime-genai's publishers name the file freely.
    described = {PurePosixPath(name).parent for name in names if name.endswith("genai_config.json")}
    known = [name for name in graphs if _DECODER.fullmatch(PurePosixPath(name).name)]
    known = known or [name for name in graphs if PurePosixPath(name).parent in described]
    return min(known or (graphs if len(graphs) == 1 else []), key=_rank, default=None)


def _companions(decoder: str, names: list[str]) -> tuple[str | None, str | None]:
    """The encoder, and the decoder without a past, of the same variant."""
    path = PurePosixPath(decoder)
    match = _DECODER.fullmatch(path.name)

    def sibling(stem: str) -> str | None:
        variant = (match[2] or "") if match else ""
        candidates = (str(path.with_name(f"{stem}{suffix}.onnx")) for suffix in (variant, ""))
        return next((name for name in candidates if name in names), None)

    needs_first = path.name.startswith("decoder_with_past_model")
    return sibling("encoder_model"), sibling("decoder_model") if needs_first else None


def _from_hub(name: str, call: str, **arguments: Any) -> Any:
    hub = package("huggingface_hub")
    try:
        return getattr(hub, call)(name, **arguments)
    except Exception as error:  # Its errors are those of whichever HTTP library it has.
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = str(error).strip().partition("\n")[0]
        if status in _REFUSALS:
            cause = f"{status} {HTTPStatus(status).phrase}. {_REMEDY_FOR_REFUSAL}"
        raise Error(
            f"'{name}' is no folder, and the Hugging Face hub did not give it: {cause}", "io"
        ) from None


def _names_in(root: Path) -> list[str]:
    patterns = ("/".join(["*"] * depth) for depth in range(1, _DEEPEST_FOLDER + 2))
    return sorted(path.relative_to(root).as_posix() for pattern in patterns for path in root.glob(pattern))


def _names_on_hub(name: str) -> list[str]:
    try:
        return list(_from_hub(name, "list_repo_files"))
    except Error as unreachable:
        try:
            return _names_in(Path(_from_hub(name, "snapshot_download", local_files_only=True)))
        except Error:
            raise unreachable from None


def find_model(source: str, file: str | None = None) -> ModelFolder:
    root = Path(source).expanduser()
    if root.is_file():
        if root.suffix != ".onnx":
            raise Error(f"'{source}' is no ONNX file; give the folder of a language model's export", "io")
        root, file = root.parent, root.name
        if not (root / "tokenizer.json").exists() and (root.absolute().parent / "tokenizer.json").exists():
            root, file = root.absolute().parent, f"{root.absolute().name}/{file}"
    is_local = root.is_dir()
    if not is_local and not _HUB_NAME.fullmatch(source):
        raise Error(f"'{source}' is neither a folder nor a name on the Hugging Face hub", "io")
    names = _names_in(root) if is_local else _names_on_hub(source)
    decoder = _choose_decoder(source, names, file)
    files = [decoder, *_companions(decoder, names)] if decoder else []
    if not is_local:
        weights = [escape(name) + ending for name in files if name for ending in ("", "_data*", ".data*")]
        small = [prefix + pattern for pattern in _SMALL_FILES for prefix in ("", "*/")]
        root = Path(_from_hub(source, "snapshot_download", allow_patterns=small + weights))

    if decoder is None:
        if not any(name.endswith((".safetensors", ".bin")) for name in names):
            raise Error(f"{source} has no decoder, such as model.onnx or decoder_model_merged.onnx", "io")
        config = ModelFolder(root, root / "model.onnx", None, None).config("config.json", {})
        raise Error(
            f"{source} has weights, but no ONNX model. Export it, and then give that folder:\n"
            '  pip install "optimum-onnx[onnxruntime]"\n'
            f"  {_export_command(source, config)}",
            "unsupported",
        )
    encoder, first_decoder = (root / name if name else None for name in files[1:])
    return ModelFolder(root, root / decoder, encoder, first_decoder)
