"""Compares Ingot's results with expected ones, and with ONNX Runtime's."""

import numpy as np
import onnxruntime as ort

import ingot


def is_exact(dtype):
    return dtype.kind in "biu" or "int" in dtype.name


def relative_error(actual, expected):
    """In the L2 norm. Infinite unless the NaNs and infinities are the same."""
    actual, expected = np.asarray(actual).astype(np.float64), np.asarray(expected).astype(np.float64)
    finite = np.isfinite(expected)
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return np.inf
    if not np.isfinite(actual[finite]).all():
        return np.inf
    scale = np.abs(expected[finite]).max(initial=0) or 1
    difference = np.linalg.norm((actual[finite] - expected[finite]) / scale)
    return difference / (np.linalg.norm(expected[finite] / scale) or 1)


def assert_close(actual, expected, tolerance, what="the result"):
    """Types and shapes must be equal, and integers exact. Takes sequences and empty optionals too."""
    if expected is None or isinstance(expected, list):
        assert type(actual) is type(expected), what
        for one, other in zip(actual or [], expected or [], strict=True):
            assert_close(one, other, tolerance, what)
        return
    expected = np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), what
    if is_exact(expected.dtype):
        np.testing.assert_array_equal(actual, expected, what)
    else:
        error = relative_error(actual, expected)
        assert error <= tolerance, f"{what} is off by {error:.2g}:\n{actual}\nexpected:\n{expected}"


def peer_session(model, optimize=False, threads=1):
    options = ort.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    if not optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model.SerializeToString() if hasattr(model, "SerializeToString") else str(model)
    return ort.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def assert_matches_peer(model, feeds, device, tolerance=2e-5, **options):
    """Runs all the feeds through one context, in order. Returns the engine."""
    peer = peer_session(model)
    engine = ingot.build(model, device=device, **{"effort": 0} | options)
    context = engine.create_context()
    for number, feed in enumerate([feeds] if isinstance(feeds, dict) else feeds):
        outputs = context.run(feed)
        for (name, actual), expected in zip(outputs.items(), peer.run(None, feed), strict=True):
            assert_close(actual, expected, tolerance, f"'{name}' of feed {number}")
    return engine
