"""Arrays' files that NumPy would never write."""

import io
import struct

import numpy as np
import onnx
import pytest
from onnx_graph import BOOL, I32, Graph


@pytest.fixture(autouse=True)
def model(tmp_path):
    g = Graph("count")
    g.outs(g.Cast(g.inp("x", ["n"], BOOL), to=I32))
    onnx.save(g.model(), tmp_path / "model.onnx")


def npy(shape, elements):
    header = repr({"descr": "|b1", "fortran_order": False, "shape": shape}).encode()
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + elements


def test_any_byte_but_zero_is_true(cli, tmp_path):
    (tmp_path / "x.npy").write_bytes(npy((3,), b"\0\1\xfe"))
    assert cli("run", "model.onnx", "-i", "x.npy").stdout.endswith("0 1 1\n")


@pytest.mark.parametrize(
    ("shape", "message"), [((1,) * 1000, "1000 axes"), ((0, 2**62, 2**62), "no tensor can have the shape")]
)
def test_an_absurd_shape(shape, message, cli, tmp_path):
    (tmp_path / "x.npy").write_bytes(npy(shape, b"\0"))
    assert message in cli.fails("run", "model.onnx", "-i", "x.npy")


def test_members_may_not_share_their_bytes(cli, tmp_path):
    np.savez(file := io.BytesIO(), x=np.zeros(10_000, bool))
    whole = file.getvalue()
    start, end = whole.rindex(b"PK\1\2"), whole.rindex(b"PK\5\6")
    directory = whole[start:end] * 100
    last = struct.pack("<4s4H2IH", b"PK\5\6", 0, 0, 100, 100, len(directory), start, 0)
    (tmp_path / "x.npz").write_bytes(whole[:start] + directory + last)
    assert "the archive is damaged" in cli.fails("run", "model.onnx", "-i", "x.npz")
