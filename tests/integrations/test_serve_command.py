"""`ingot serve`."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import networks
import numpy as np
import onnx
import pytest
from bench.integrations.triton.server import PROGRAM, ask, free_addresses
from judge import assert_close, peer_session
from onnx_graph import save_external
from triton_requests import Client, needs_triton


@pytest.fixture(autouse=True)
def own_interpreter(monkeypatch, tmp_path):
    monkeypatch.setenv("INGOT_PYTHON", sys.executable)
    (tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temporary"))


def port_flags(addresses):
    return [f"--{name}-port={getattr(addresses, f'{name}_port')}" for name in ("http", "grpc", "metrics")]


@contextlib.contextmanager
def serving(cli, *arguments, addresses=None, **options):
    addresses = addresses or free_addresses()
    process = cli.start("serve", *arguments, "--triton", PROGRAM, *port_flags(addresses), **options)
    try:
        assert f"{addresses.http_port}/v2/models/" in process.stdout.readline(), process.communicate()
        with contextlib.closing(Client(addresses)) as client:
            client.process, client.addresses = process, addresses
            yield client
    finally:
        process.send_signal(signal.SIGTERM)
        errors = process.communicate()[1]
    assert process.returncode == 0, errors
    assert list((cli.folder / "temporary").iterdir()) == []


def listening_addresses(parent):
    """Of its child, as the kernel writes them."""
    (child,) = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
    own = {str(link.readlink()) for link in Path(f"/proc/{child}/fd").iterdir()}
    rows = [
        line.split()
        for kind in ("tcp", "tcp6")
        for line in Path(f"/proc/net/{kind}").read_text().splitlines()
    ]
    return [row[1].partition(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own]


@needs_triton
def test_it_serves_models_and_engines_on_loopback(cli, tmp_path, device):
    encoder, perceptron = networks.encoder(), networks.perceptron(8, 1)
    save_external(encoder, tmp_path / "my encoder.onnx")
    onnx.save(perceptron, tmp_path / "small.onnx")
    (tmp_path / "argparse.py").write_text("raise SystemExit('a file of the user was imported')")
    cli("build", "small.onnx", "--device=cpu")
    flags = ["--pad", "tokens=0", "--pad", "mask=0", "--max-batch-size=5", f"--device={device}", "--effort=0"]
    on_vertex = os.environ | {"AIP_MODE": "PREDICTION"}
    with serving(cli, "my encoder.onnx", *flags, "other=small.engine", env=on_vertex) as client:
        addresses = listening_addresses(client.process.pid)
        assert len(addresses) == 3 and all(address.endswith("0100007F") for address in addresses)
        configuration = ask(client.addresses, "models/my_encoder/config")
        assert configuration["max_batch_size"] == 5 and configuration["input"][0]["allow_ragged_batch"]
        feed = networks.sentences(2, 7)
        expected = peer_session(networks.encoder()).run(None, feed)[0]
        assert_close(client.infer("my_encoder", feed)["hidden"], expected, 2e-5)
        feed = {"x": networks.normal(3, 8)}
        assert_close(
            client.infer("other", feed, protocol="http")["y"],
            peer_session(perceptron).run(None, feed)[0],
            2e-5,
        )


@needs_triton
def test_a_running_server_takes_a_new_version_from_its_repository(cli, tmp_path):
    feed = {"x": networks.normal(1, 8)}
    onnx.save(networks.perceptron(8, 1), tmp_path / "model.onnx")
    with serving(cli, "model.onnx", "--repository=kept", "--device=cpu") as client:
        old = client.infer("model", feed)["y"]
        onnx.save(networks.perceptron(8, 2), tmp_path / "model.onnx")
        assert (
            cli("serve", "model.onnx", "--repository=kept", "--device=cpu", "--no-start").stdout
            == "kept/model/2\n"
        )
        while np.array_equal(new := client.infer("model", feed)["y"], old):
            pass
        assert_close(new, peer_session(networks.perceptron(8, 2)).run(None, feed)[0], 2e-5)


@needs_triton
def test_an_ipv6_address(cli, classifier):
    try:
        addresses = free_addresses("::1")
    except OSError:
        pytest.skip("there is no IPv6")
    with serving(cli, classifier, "--host=::1", "--device=cpu", addresses=addresses) as client:
        assert listening_addresses(client.process.pid) == ["0" * 24 + "01000000"] * 3
        assert client.infer("classifier", {"image": networks.normal(1, 3, 8, 8)})["scores"].shape == (1, 10)


def test_a_configuration_of_the_users_is_kept(cli, classifier, tmp_path):
    (tmp_path / "kept/classifier").mkdir(parents=True)
    (tmp_path / "kept/classifier/config.pbtxt").write_text('backend: "ingot"')
    result = cli("serve", classifier, "--repository=kept", "--no-start", "--device=cpu", "--instances=2")
    assert (tmp_path / "kept/classifier/config.pbtxt").read_text() == 'backend: "ingot"'
    assert "config.pbtxt" in result.stderr


def test_it_says_how_to_get_a_server(cli, classifier, tmp_path, build_folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    bare = os.environ | {"INGOT_PYTHON": str(tmp_path / "bare/bin/python"), "PATH": "", "PYTHONPATH": ""}
    assert "pip install 'ingot-runtime[serve]'" in cli.fails("serve", classifier, env=bare)
    assert "cannot be started" in cli.fails("serve", classifier, env=bare | {"INGOT_PYTHON": "no-python"})
    if not Path("/opt/tritonserver").exists():
        packages = os.pathsep.join(map(str, [build_folder / "python", Path(np.__file__).parents[1]]))
        assert "--no-deps nvidia-pytriton" in cli.fails(
            "serve", classifier, env=bare | {"PYTHONPATH": packages}
        )


def test_wrong_calls_name_their_cause(cli, classifier):
    only_write = ["--repository=kept", "--no-start", "--device=cpu"]
    assert "missing.onnx" in cli.fails("serve", classifier, "missing.onnx", *only_write)
    assert "one name" in cli.fails("serve", classifier, classifier, *only_write)
    assert "cannot name a model" in cli.fails("serve", f"../up={classifier}", *only_write)
    assert "no input of classifier" in cli.fails("serve", classifier, "--pad=tokens=0", *only_write)
    assert "is not a program" in cli.fails("serve", classifier, "--triton=no-triton")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        flags = [*port_flags(free_addresses()), f"--grpc-port={taken.getsockname()[1]}"]
        assert "--grpc-port" in cli.fails("serve", classifier, "--triton=true", *flags)
    assert cli.finish("serve", classifier, "--http-port=70000").returncode == 2


def test_a_new_version_keeps_the_settings_that_are_not_given(cli, tmp_path):
    onnx.save(networks.perceptron(8, 1), tmp_path / "model.onnx")
    write = ["serve", "model.onnx", "--repository=kept", "--no-start"]
    cli(*write, "--device=cpu", "--instances=2", "--max-batch-size=16", "--threads=3")
    before = (tmp_path / "kept/model/config.pbtxt").read_text()
    assert '"16"' in before
    (tmp_path / "kept/model/config.pbtxt").write_text(before, "utf-8-sig", newline="\r\n")
    cli(*write)
    assert (tmp_path / "kept/model/config.pbtxt").read_text("utf-8-sig") == before
    cli(*write, "--max-batch-size=32")
    assert (tmp_path / "kept/model/config.pbtxt").read_text() == before.replace('"16"', '"32"')


def test_a_setting_that_could_not_load_is_not_written(cli, classifier, tmp_path):
    write = ["serve", classifier, "--repository=kept", "--no-start", "--device=cpu"]
    assert "lots" in cli.finish(*write, "--memory-limit=lots").stderr
    assert "INPUT=NUMBER" in cli.finish(*write, "--pad=image=abc").stderr
    assert not (tmp_path / "kept").exists()
