"""The arguments of `ingot serve`, and its steps."""

from __future__ import annotations

import argparse
import json
import re
import signal
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from ingot import _native
from ingot.error import Error
from ingot.serve import files, repository, server

_LAST_PORT = 65535
_DEFAULT_BATCH = 8
_PAD = "pad_value."

# These go to `ingot build` as they are.
_BUILD_FLAGS = {
    "--precision": "TYPE",
    "--shape": "NAME=SHAPE",
    "--input-format": "[NAME=]FORMAT",
    "--output-format": "[NAME=]FORMAT",
    "--state": "OUTPUT=INPUT|auto",
    "--effort": "LEVEL",
    "--keep-fp32": "NODE",
    "--weight-precision": "TYPE",
    "--calibration": "PATH",
    "--calibration-method": "METHOD",
    "--max-error": "ERROR",
    "--resize": "HEIGHTxWIDTH",
    "--crop": "SHARE",
    "--scale": "FACTOR",
    "--mean": "R,G,B",
    "--std": "R,G,B",
    "--operators": "LIBRARY",
}
_BUILD_SWITCHES = ("--letterbox", "--imagenet")


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"'{text}' is not a positive number")
    return int(text)


def _port(text: str) -> int:
    if _count(text) > _LAST_PORT:
        raise argparse.ArgumentTypeError(f"the last port is {_LAST_PORT}")
    return int(text)


def _device(text: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]+)?", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not auto, cpu, cuda or cuda:N")
    return text


def _pad(text: str) -> tuple[str, str]:
    name, _, value = text.rpartition("=")
    if not name or not re.fullmatch(r"-?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|-?inf", value):
        raise argparse.ArgumentTypeError(f"'{text}' is not INPUT=NUMBER")
    return name, value


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "ingot serve",
        description="Serve models over HTTP and gRPC, with Triton Inference Server.",
        epilog="What follows -- goes to tritonserver.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("models", nargs="+", metavar="[NAME=]MODEL", help="An ONNX model or an engine")
    add("--host", default="127.0.0.1", help="By default 127.0.0.1. The server asks for no password")
    for name, port in ("http", 8000), ("grpc", 8001), ("metrics", 8002):
        add(f"--{name}-port", type=_port, default=port, metavar="N", help=f"By default {port}")
    add("--device", type=_device, help="cpu, cuda:N, cuda for every GPU, or auto")
    add("--instances", type=_count, metavar="N", help="Of each model on each device; by default 1")
    batch_help = f"By default the largest that --shape gives, or else {_DEFAULT_BATCH}"
    add("--max-batch-size", type=_count, metavar="N", help=batch_help)
    pad_help = "Batch requests of different lengths, by padding this input"
    add("--pad", type=_pad, action="append", default=[], metavar="INPUT=VALUE", help=pad_help)
    add("--memory-limit", metavar="SIZE", help="For each model on each device: 512MiB, 2G, 25%%")
    add("--threads", type=_count, metavar="N", help="CPU threads of each instance; by default all")
    add(
        "--repository", type=Path, metavar="FOLDER", help="Keep the repository here, and watch it for changes"
    )
    add("--no-start", action="store_true", help="Only write the repository")
    add("--triton", metavar="PROGRAM", help="The tritonserver to start")
    add("-v", "--verbose", action="store_true", help="Show the server's log")
    group = parser.add_argument_group("as for ingot build")
    for flag, form in _BUILD_FLAGS.items():
        group.add_argument(flag, dest=flag, action="append", default=[], metavar=form)
    for switch in _BUILD_SWITCHES:
        group.add_argument(switch, dest=switch, action="store_true")
    return parser


def _ingot(*words: str | Path) -> str:
    """Runs the command, which reports its own failure."""
    result = subprocess.run([files.command_path(), *words], stdout=subprocess.PIPE, text=True)
    if result.returncode != 0:
        sys.exit(max(result.returncode, 1))
    return result.stdout


def _build(
    model: Path, engine: Path, settings: repository.Settings, arguments: argparse.Namespace
) -> set[str]:
    """Returns the names of its inputs."""
    flags = [f"{flag}={value}" for flag in _BUILD_FLAGS for value in getattr(arguments, flag)]
    flags += [switch for switch in _BUILD_SWITCHES if getattr(arguments, switch)]
    if limit := settings.parameters.get("memory_limit"):
        flags.append(f"--memory-limit={limit}")
    _ingot("build", model.absolute(), "-o", engine, "--device", settings.device, *flags)
    return {tensor["name"] for tensor in json.loads(_ingot("inspect", engine, "--json"))["inputs"]}


def _settings(folder: Path, arguments: argparse.Namespace) -> repository.Settings:
    """What the arguments leave out stays as it is, since the server may have clients that count on it."""
    old = repository.read_settings(folder)
    given = {key: getattr(arguments, key) for key in ("memory_limit", "threads", "max_batch_size")}
    given |= {_PAD + padded: value for padded, value in arguments.pad}
    parameters = {**old.parameters, **{key: str(value) for key, value in given.items() if value is not None}}
    return repository.Settings(
        arguments.device or old.device, arguments.instances or old.instances, parameters
    )


def _for_inputs(settings: repository.Settings, inputs: set[str]) -> repository.Settings:
    def applies(key: str) -> bool:
        return not key.startswith(_PAD) or key.removeprefix(_PAD) in inputs

    return replace(
        settings, parameters={key: value for key, value in settings.parameters.items() if applies(key)}
    )


def _write_repository(folder: Path, scratch: Path, arguments: argparse.Namespace) -> dict[str, int]:
    """Returns each model's new version. Nothing is written unless all of them build."""
    paths = dict(map(repository.name_and_path, arguments.models))
    if len(paths) < len(arguments.models):
        raise Error("two of the models have one name; give each its own, as in NAME=PATH")
    settings = {name: _settings(folder / name, arguments) for name in paths}
    engines = {name: scratch / f"{name}.engine" for name in paths}
    inputs = {name: _build(path, engines[name], settings[name], arguments) for name, path in paths.items()}
    for padded, _ in arguments.pad:
        if not any(padded in names for names in inputs.values()):
            raise Error(f"--pad names '{padded}', which is no input of {', '.join(paths)}")

    return {
        name: repository.add_version(folder / name, engines[name], _for_inputs(settings[name], inputs[name]))
        for name in paths
    }


def _server_flags(folder: Path, arguments: argparse.Namespace) -> list[str]:
    flags = [
        f"--model-repository={folder.absolute()}",
        f"--backend-directory={files.backend_folder()}",
        f"--backend-config=ingot,default-max-batch-size={_DEFAULT_BATCH}",
        f"--log-info={str(arguments.verbose).lower()}",
    ]
    if _native.gpu_count() == 0:  # The server would complain of each.
        flags += ["--allow-gpu-metrics=false", "--pinned-memory-pool-byte-size=0"]
    if libraries := getattr(arguments, "--operators"):
        flags.append(f"--backend-config=ingot,plugins={';'.join(libraries)}")
    if arguments.repository:
        flags += ["--model-control-mode=poll", "--repository-poll-secs=1"]
    return flags


def _serve(arguments: argparse.Namespace, triton_flags: list[str], scratch: Path) -> int:
    folder = arguments.repository or scratch / "repository"
    if arguments.no_start:
        for name, version in _write_repository(folder, scratch, arguments).items():
            print(folder / name / str(version))
        return 0

    program = files.find_server(arguments.triton)
    addresses = server.Addresses(
        arguments.host, arguments.http_port, arguments.grpc_port, arguments.metrics_port
    )
    addresses.check_free()
    names = _write_repository(folder, scratch, arguments)

    def announce() -> None:
        for name in names:
            print(f"{name}: http://{addresses.of(addresses.http_port)}/v2/models/{name}/infer")
        print(f"gRPC: {addresses.of(addresses.grpc_port)}")
        print(f"metrics: http://{addresses.of(addresses.metrics_port)}/metrics", flush=True)

    if status := server.run(program, [*_server_flags(folder, arguments), *triton_flags], addresses, announce):
        raise Error(f"{program.name} ended with status {status}", "io")
    return 0


def main(words: list[str]) -> int:
    own_count = words.index("--") if "--" in words else len(words)
    parser = _parser()
    arguments = parser.parse_intermixed_args(words[:own_count])
    if arguments.no_start and not arguments.repository:
        parser.error("--no-start needs --repository")
    # As for an interrupt, the temporary folder goes.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with tempfile.TemporaryDirectory(prefix="ingot-serve-") as scratch:
            return _serve(arguments, words[own_count + 1 :], Path(scratch))
    except (Error, OSError) as error:
        print(f"ingot: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
