"""Float models made to run in 8 bits."""

import networks
import numpy as np
import onnx
import pytest
from judge import peer_session, relative_error
from networks import normal
from onnx_graph import Graph
from PIL import Image
from quantized_layers import is_left_to_winograd

import ingot

# On a GPU, a layer is quantised only where it is large enough to gain.
LARGE_PICTURES = {"batch": 1024}


def residual_network():
    """A stem with a pool, a block with a shortcut, a depthwise block, and branches that are joined."""
    g = Graph("residual")
    x = g.Relu(g.conv(g.inp("image", ["batch", 3, 32, 32]), 3, 32))
    x = g.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    x = g.Relu(g.Add(g.conv(g.Relu(g.conv(x, 32, 32)), 32, 64), g.conv(x, 32, 64, k=1)))
    x = g.Add(x, g.conv(g.Clip(g.conv(x, 64, 64, group=64), 0.0, 6.0), 64, 64, k=1))
    left, right = g.Split(g.silu(g.conv(x, 64, 64, k=1)), axis=1, outs=2)
    x = g.Concat(left, right, g.Relu(g.conv(right, 32, 32)), axis=1)
    g.out(g.conv(x, 96, 32, k=1), "y", ["batch", 32, 16, 16])
    return g.model()


def pictures(count, seed=1):
    return normal(count, 3, 32, 32, seed=seed)


def two_layers(batch="batch"):
    g = Graph("layers")
    g.out(g.linear(g.Relu(g.linear(g.inp("x", [batch, 256]), 256, 512)), 512, 256), "y", [batch, 256])
    return g.model()


def error_of(engine, model, x):
    name = engine.inputs[0].name
    return relative_error(engine(x)["y"], peer_session(model).run(None, {name: x})[0])


def layers_of(engine):
    return [step for step in engine.info().plans[0].steps if step.precision]


@pytest.mark.parametrize("method", ["histogram", "minmax"])
def test_a_network_stays_in_8_bits_between_its_layers(device, method):
    model = residual_network()
    engine = ingot.build(
        model,
        device=device,
        precision="int8",
        calibration=[pictures(8), pictures(5, seed=2)],
        calibration_method=method,
        shapes=LARGE_PICTURES,
        effort=0,
    )
    assert 1e-3 < error_of(engine, model, pictures(3, seed=3)) < 0.06
    layers = layers_of(engine)[1:]
    in_float = [step for step in layers if step.precision != "int8"]
    assert len(layers) == 8 and all(is_left_to_winograd(engine, step) for step in in_float)
    assert all(step.reason for step in layers_of(engine))
    others = [step.name for step in engine.info().plans[0].steps if not step.precision]
    # A layer in float needs a step on either side.
    assert len(others) <= 5 + 2 * len(in_float), others


def test_fp8_pools_its_codes_as_int8_does(nvrtc):
    g = Graph("branches")
    x = g.Relu(g.conv(g.inp("image", ["batch", 32, 32, 32]), 32, 64))
    for _ in range(2):
        pooled = g.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4)
        x = g.Concat(g.Relu(g.conv(x, 64, 32)), g.Relu(g.conv(pooled, 64, 32, k=1)), axis=1)
    g.out(g.conv(x, 64, 32), "y", ["batch", 32, 32, 32])

    def count_steps(precision):
        options = {"calibration": [normal(2, 32, 32, 32)], "shapes": LARGE_PICTURES, "effort": 0}
        return len(
            ingot.build(g.model(), device="sm_90", precision=precision, **options).info().plans[0].steps
        )

    assert count_steps("fp8") == count_steps("int8")


@pytest.mark.parametrize("precision", ["int8", "fp8"])
def test_a_transformer_runs_at_sizes_that_calibration_did_not_see(device, precision):
    model = networks.encoder(width=256, heads=4)
    engine = ingot.build(
        model,
        device=device,
        precision=precision,
        calibration=[networks.sentences(4, 48)],
        shapes={"batch": 256, "sequence": 128},
        effort=0,
    )
    feed = networks.sentences(3, 37)
    assert relative_error(engine(feed)["hidden"], peer_session(model).run(None, feed)[0]) < 0.08
    has_fp8 = device != "cpu"
    assert (precision in {step.precision for step in layers_of(engine)}) == (has_fp8 or precision == "int8")


def test_a_norm_that_only_a_layer_reads_quantises_in_its_own_step(device):
    g = Graph("norm")
    x = g.layernorm(g.inp("x", ["batch", 10, 256]), 256)
    g.out(g.linear(x, 256, 256), "y", ["batch", 10, 256])
    engine = ingot.build(g.model(), device=device, precision="int8", calibration=normal(8, 10, 256), effort=0)
    assert [step.precision for step in engine.info().plans[0].steps] == ["", "int8"]


def test_outlier_channels_cost_little_accuracy():
    loudness = np.where(np.arange(512) % 128 == 0, 30, 1).astype(np.float32)
    g = Graph("outliers")
    loud = g.Mul(g.Relu(g.inp("x", ["batch", 512])), loudness)
    g.out(g.MatMul(loud, g.rand(512, 256) / loudness[:, None]), "y", ["batch", 256])
    model, x = g.model(), normal(16, 512, seed=1)
    engine = ingot.build(model, device="cpu", precision="int8", calibration=[normal(256, 512)])
    plain = dict.fromkeys(engine.info().ranges, (0, 30 * 4.5))
    assert error_of(engine, model, x) < 0.02
    assert error_of(ingot.build(model, device="cpu", precision="int8", ranges=plain), model, x) > 0.08


def test_features_that_calibration_hardly_saw_are_not_clipped():
    g = Graph("classifier")
    g.out(g.linear(g.Relu(g.inp("x", ["batch", 512])), 512, 256), "y", ["batch", 256])

    def features(first, seed):
        x = np.abs(normal(32, 512, seed=seed))
        x[:, first : first + 64] *= 12
        return x

    model = g.model()
    engine = ingot.build(model, device="cpu", precision="int8", calibration=[features(0, seed=1)])
    assert error_of(engine, model, features(256, seed=2)) < 0.05


def test_the_rounding_errors_of_a_filter_do_not_add_up():
    g = Graph("level")
    g.out(g.MatMul(g.Relu(g.inp("x", ["batch", 2048])), g.rand(2048, 256)), "y", ["batch", 256])
    model, level = g.model(), np.ones((16, 2048), np.float32)
    engine = ingot.build(model, device="cpu", precision="int8", calibration=[level])
    # Rounding each weight to its nearest code gives 0.008.
    assert 0 < error_of(engine, model, level) < 0.002


def test_the_most_sensitive_layer_is_left_in_float(device):
    g = Graph("sensitive")
    x = g.inp("x", ["batch", 256])
    # The second layer's result is small beside its input, which has a large part that its weights cancel.
    weights = g.rand(256, 256, scale=1 / 16)
    offset = g.Add(g.Tanh(x), g.Mul(g.ReduceMean(x, axes=[1]), 300.0))
    g.out(
        g.Add(g.linear(g.Neg(x), 256, 256), g.MatMul(offset, weights - weights.mean(0))), "y", ["batch", 256]
    )
    model = g.model()
    options = {"device": device, "precision": "int8", "shapes": {"batch": 1 << 16}, "effort": 0}
    data = normal(60, 256)
    assert error_of(ingot.build(model, calibration=[data], max_error=10, **options), model, data) > 0.04
    engine = ingot.build(model, calibration=[data], max_error=0.04, **options)
    assert error_of(engine, model, data) <= 0.04
    assert sorted((step.precision == "int8", "sensitive" in step.reason) for step in layers_of(engine)) == [
        (False, True),
        (True, False),
    ]


def cancelling_layers(with_label=False):
    """The second layer's result is small beside its input, which has a large part that its weights cancel."""
    g = Graph("cancelled")
    x = g.inp("x", ["batch", 256])
    weights = g.rand(256, 256, scale=1 / 16)
    offset = g.Add(g.Tanh(x), g.Mul(g.ReduceMean(x, axes=[1]), 3000.0))
    y = g.Add(g.linear(g.Neg(x), 256, 256), g.MatMul(offset, weights - weights.mean(0)))
    if with_label:
        g.outs(g.ArgMax(y, axis=1))
    else:
        g.out(y, "y", ["batch", 256])
    return g.model()


def test_a_build_keeps_the_default_bound_and_tells_its_error(device, caplog):
    caplog.set_level("DEBUG", "ingot")
    model, others = cancelling_layers(), normal(200, 256, seed=5)
    options = {"device": device, "precision": "int8", "shapes": {"batch": 1 << 16}, "effort": 0}
    engine = ingot.build(model, calibration=normal(100, 256), **options)
    told = float(engine.info().metadata["ingot.quantization_error"])
    assert told / 2 < error_of(engine, model, others) < min(2 * told, 0.1)
    assert f"error is {told}, on 25 inputs that calibration did not see, and 1 layer stays" in caplog.text
    assert "too little data" not in caplog.text
    from_ranges = ingot.build(model, ranges=engine.info().ranges, **options)
    np.testing.assert_array_equal(from_ranges(others)["y"], engine(others)["y"])
    assert "no data to measure it on" in caplog.text and not from_ranges.info().metadata


def test_a_label_is_judged_by_its_scores():
    model = cancelling_layers(with_label=True)
    engine = ingot.build(model, device="cpu", precision="int8", calibration=normal(100, 256))
    assert sorted(step.precision for step in layers_of(engine)) == ["fp32", "int8"]


def test_the_bound_is_kept_for_a_gpu_that_is_not_here(nvrtc):
    options = {"precision": "int8", "calibration": normal(100, 256), "shapes": {"batch": 1 << 16}}
    engine = ingot.build(cancelling_layers(), device="sm_75", **options)
    assert sorted(step.precision == "int8" for step in layers_of(engine)) == [False, True]


def test_what_is_kept_out_does_not_reach_the_ranges():
    data = np.clip(normal(40, 256), -1, 1)
    data[2::4] *= 50
    engine = ingot.build(two_layers(), device="cpu", precision="int8", calibration=data)
    assert error_of(engine, two_layers(), data[2::4]) < 1e-5


@pytest.mark.parametrize(("rows", "words"), [(2, "on the calibration data itself"), (9, "on 2 inputs")])
def test_too_little_data_is_said(caplog, rows, words):
    caplog.set_level("DEBUG", "ingot")
    ingot.build(two_layers(), device="cpu", precision="int8", calibration=normal(rows, 256))
    assert words in caplog.text and "too little data" in caplog.text


def test_copies_of_one_input_are_not_taken_for_unseen_data(caplog):
    caplog.set_level("DEBUG", "ingot")
    ingot.build(two_layers(), device="cpu", precision="int8", calibration=[normal(1, 256)] * 40)
    assert "on the calibration data itself" in caplog.text


def test_rounding_errors_cancel_where_the_inputs_vary_together():
    g = Graph("correlated")
    g.out(g.MatMul(g.inp("x", ["batch", 1024]), g.rand(1024, 256)), "y", ["batch", 256])
    model, data = g.model(), normal(96, 4) @ normal(4, 1024, seed=1)
    engine = ingot.build(model, device="cpu", precision="int8", calibration=data)
    plain = {name: tuple(known) for name, known in engine.info().ranges.items()}
    without = ingot.build(model, device="cpu", precision="int8", ranges=plain)
    assert error_of(engine, model, data) < 0.9 * error_of(without, model, data)


@pytest.mark.parametrize("precision", ["int8", "fp8"])
def test_a_refit_with_the_same_weights_changes_nothing(device, precision):
    model, x = residual_network(), pictures(3, seed=4)
    options = {"calibration": pictures(8), "shapes": LARGE_PICTURES, "effort": 0, "max_error": 10}
    engine = ingot.build(model, device=device, precision=precision, **options)
    before = engine(x)["y"]
    last = model.graph.initializer[-1]
    for weights in {last.name: onnx.numpy_helper.to_array(last)}, {}, model:
        engine.refit(weights)
        np.testing.assert_array_equal(engine(x)["y"], before)


def test_two_layers_that_are_added_both_store_codes(nvrtc):
    options = {"calibration": pictures(4), "shapes": LARGE_PICTURES, "max_error": 1}
    engine = ingot.build(residual_network(), device="sm_90", precision="int8", **options)
    assert all("saturate" in step.name for step in layers_of(engine)[:5])
    shortcut, values_in_and_out = layers_of(engine)[2], 1024 * (32 + 64) * 16 * 16
    assert shortcut.bytes_moved < 1.01 * values_in_and_out


@pytest.mark.parametrize("stride", [1, 2])
def test_a_block_and_its_shortcut_are_one_layer_on_a_gpu(device, stride):
    g = Graph("bottleneck")
    x = g.Relu(g.conv(g.inp("image", ["batch", 32, 16, 16]), 32, 64))
    narrow = g.Relu(g.conv(x, 64, 32, stride=stride))
    x = g.Relu(g.Add(g.conv(narrow, 32, 128, k=1), g.conv(x, 64, 128, k=1, stride=stride)))
    g.out(g.conv(x, 128, 32, k=1), "y", None)
    model, options = g.model(), {"shapes": LARGE_PICTURES, "effort": 0, "max_error": 1}
    engine = ingot.build(model, device=device, precision="int8", calibration=normal(8, 32, 16, 16), **options)
    assert len(layers_of(engine)) == (5 if device == "cpu" else 4)
    x = normal(3, 32, 16, 16, seed=1)
    before = engine(x)["y"]
    assert error_of(engine, model, x) < 0.05
    engine.refit({})
    np.testing.assert_array_equal(engine(x)["y"], before)


@pytest.mark.parametrize("is_feature", [False, True])
@pytest.mark.parametrize(
    "reader",
    [
        lambda g, x: g.Log(g.Mul(x, 2.0)),
        lambda g, x: g.Reciprocal(x),
        lambda g, x: g.Cast(g.Greater(x, 0.0), to=1),
    ],
)
def test_a_delicate_reader_keeps_its_floats(reader, is_feature):
    g = Graph("delicate")
    x = g.inp("x", ["batch", 32, 8, 8])
    x = g.Exp(g.Mul(g.conv(x, 32, 32), 2.0)) if is_feature else x
    g.out(g.conv(x, 32, 32), "other", ["batch", 32, 8, 8])
    g.out(reader(g, x), "y", ["batch", 32, 8, 8])
    model, data = g.model(), np.abs(normal(4, 32, 8, 8)) + 1e-4
    engine = ingot.build(model, device="cpu", precision="int8", calibration=data)
    expected = peer_session(model).run(["y"], {"x": data})[0]
    assert relative_error(engine(data)["y"], expected) < (0.1 if is_feature else 1e-6)


def test_a_shortcut_that_its_sum_cancels_is_not_rounded():
    g = Graph("cancelling")
    x = g.inp("x", ["batch", 32, 8, 8])
    far = g.Add(g.conv(g.Relu(g.conv(x, 32, 32)), 32, 32), 1000.0)
    g.out(g.conv(g.Add(far, g.Sub(g.conv(x, 32, 32), 1000.0)), 32, 32), "y", ["batch", 32, 8, 8])
    model, data = g.model(), normal(4, 32, 8, 8)
    assert error_of(ingot.build(model, device="cpu", precision="int8", calibration=data), model, data) < 0.04


def test_the_largest_error_is_judged_on_all_the_data():
    model = two_layers()
    data = np.concatenate([np.zeros((300, 256), np.float32), normal(300, 256)])
    engine = ingot.build(model, device="cpu", precision="int8", calibration=data, max_error=0.003)
    assert error_of(engine, model, data) < 0.004


def test_data_of_zeros_leaves_the_layers_in_float(caplog):
    caplog.set_level("DEBUG", "ingot")  # A note that was given before is only logged.
    model = two_layers()
    engine = ingot.build(model, device="cpu", precision="int8", calibration=np.zeros((4, 256), np.float32))
    assert error_of(engine, model, normal(4, 256)) < 1e-5
    assert "no layer runs in int8 on cpu" in caplog.text


def test_an_engine_cannot_change_its_precision():
    engine = ingot.build(two_layers(), device="cpu", precision="int8", calibration=normal(4, 256))
    with pytest.raises(ingot.Error, match="build from the model"):
        ingot.build(engine.to_bytes(), device="cpu", precision="fp32")


def test_ranges_stand_in_for_the_data():
    model, x = residual_network(), pictures(2)
    first = ingot.build(model, device="cpu", precision="int8", calibration=[pictures(8)])
    second = ingot.build(model, device="cpu", precision="int8", ranges=first.info().ranges)
    np.testing.assert_array_equal(first(x)["y"], second(x)["y"])


def test_an_engine_holds_its_weights_once_and_is_planned_again_from_them(nvrtc):
    model, data = two_layers(), normal(64, 256)
    options = {"precision": "int8", "calibration": [data], "shapes": {"batch": 1 << 18}}
    for_gpu = ingot.build(model, device="sm_90", **options)
    assert "int8" in {step.precision for step in layers_of(for_gpu)}
    assert error_of(ingot.load(for_gpu.to_bytes(), device="cpu"), model, data) < 0.03
    assert len(ingot.build(model, device="cpu", **options).to_bytes()) < 0.35 * model.ByteSize()


@pytest.mark.parametrize(
    "form",
    [
        lambda rows: rows,
        lambda rows: {"x": rows.astype(np.float64)},
        lambda rows: (row for row in rows),
        lambda rows: [(rows[:5],), (rows[5:],)],
        lambda rows: [rows.reshape(3, 4, 256)],
    ],
)
def test_feeds_of_any_size_fill_a_fixed_batch(form):
    model, rows = two_layers(batch=4), normal(12, 256)
    options = {"device": "cpu", "precision": "int8", "calibration_method": "minmax"}
    expected = ingot.build(model, calibration=np.split(rows, 3), **options).info().ranges
    assert ingot.build(model, calibration=form(rows), **options).info().ranges == expected


def test_calibration_keeps_to_the_memory_limit(device):
    model = residual_network()
    data = (pictures(64, seed) for seed in range(3))
    engine = ingot.build(
        model, device=device, precision="int8", calibration=data, memory_limit="16MiB", effort=0
    )
    assert error_of(engine, model, pictures(2)) < 0.06


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "holds none; give typical inputs with --calibration"),
        ({"calibration": []}, "calibration data is empty"),
        ({"calibration": [{}]}, "lacks the input 'x'"),
        ({"calibration": [{"x": normal(2, 256), "z": normal(2)}]}, "'z', which is not an input"),
        ({"calibration": [normal(2, 255)]}, "'x'.*255"),
        ({"calibration": [np.zeros((2, 256), np.uint8)]}, "is u8, but the model takes f32"),
        ({"calibration": [normal(2, 256) * np.inf]}, "NaN or an infinity"),
        ({"calibration": [normal(2, 256) * np.nan]}, "input 'x' holds a NaN"),
        ({"calibration": [[normal(2, 256), np.arange(2)]]}, "leave out any labels"),
        ({"calibration": "folder"}, "give an iterable"),
        ({"calibration": [normal(2, 256)], "calibration_method": "entropy"}, "histogram or minmax"),
        ({"calibration": [normal(2, 256)], "precision": "fp16"}, "calibration is for 8 bits"),
        ({"calibration": [normal(2, 256)], "float_layers": ["nope"]}, "no node 'nope' to leave in float"),
        ({"calibration": [normal(2, 256)], "max_error": 0}, "must be positive"),
        ({"max_error": 0.1}, "measured on calibration data"),
        ({"ranges": {"x": (1, -1)}}, "the range of 'x' is from 1 to -1"),
    ],
)
def test_what_cannot_calibrate_says_why(options, message):
    with pytest.raises(ingot.Error, match=message):
        ingot.build(two_layers(), **{"device": "cpu", "precision": "int8"} | options)


def test_the_command_calibrates_on_a_folder_of_pictures(cli, tmp_path):
    onnx.save(residual_network(), tmp_path / "model.onnx")
    (tmp_path / "data" / "class").mkdir(parents=True)
    (tmp_path / "data" / "labels.txt").write_text("not a picture")
    for i, pixels in enumerate(np.random.default_rng(0).integers(0, 256, (4, 40, 50, 3), np.uint8)):
        Image.fromarray(pixels).save(tmp_path / "data" / "class" / f"{i}.PNG", "PNG")
    flags = ["--device", "cpu", "--precision", "int8", "--calibration", "data", "--imagenet"]
    assert "positive" in cli.fails("build", "model.onnx", *flags, "--max-error", "0", status=2)
    cli("build", "model.onnx", *flags, "--max-error", "0.2")
    assert "it is calibrated" in cli("inspect", "model.engine").stdout

    def misses():
        return "cache miss" in cli("run", "model.onnx", *flags, "-i", "data/class/0.PNG", "-v").stderr

    assert [misses(), misses()] == [True, False]
    (tmp_path / "data" / "class" / "3.PNG").unlink()
    assert misses()


def test_the_command_says_what_calibration_does_not_use(cli, tmp_path):
    onnx.save(two_layers(), tmp_path / "model.onnx")
    (tmp_path / "data").mkdir()
    np.save(tmp_path / "data" / "rows.npy", normal(4, 256))
    build = "build", "model.onnx", "--device", "cpu"
    flags = "--precision", "int8", "--calibration", "data"
    assert "calibration file" not in cli(*build, *flags).stderr
    assert "no calibration file is a picture" in cli(*build, *flags, "--imagenet").stderr
    assert "no picture is read" in cli(*build, "--imagenet").stderr
    for name in "a.bmp", "b.webp", ".hidden":
        (tmp_path / "data" / name).touch()
    assert "leaves out 2 of 3 files, such as 'data/a.bmp'" in cli(*build, *flags).stderr


@pytest.mark.parametrize("stray", [np.arange(4), normal(4, 10), normal(1, 1, 1, 256), np.float32(1)])
def test_a_stray_array_in_a_folder_is_named(cli, tmp_path, stray):
    onnx.save(two_layers(), tmp_path / "model.onnx")
    (tmp_path / "data").mkdir()
    for name, array in {"a": normal(4, 256), "labels": stray, "z": normal(4, 256)}.items():
        np.save(tmp_path / "data" / name, array)
    flags = "--device", "cpu", "--precision", "int8", "--calibration", "data"
    assert "'data/labels.npy': calibration input 'x'" in cli.fails("build", "model.onnx", *flags)


def test_the_command_calibrates_on_an_archive(cli, tmp_path):
    onnx.save(networks.encoder(), tmp_path / "model.onnx")
    np.savez(tmp_path / "data.npz", **networks.sentences(6, 20))
    flags = ["--device", "cpu", "--precision", "int8", "--calibration"]
    assert '"precision": "int8"' in cli("inspect", "model.onnx", *flags, "data.npz", "--json").stdout
    assert "missing" in cli.fails("build", "model.onnx", *flags, "missing")


def test_an_archive_may_be_a_list_of_samples(cli, tmp_path):
    onnx.save(two_layers(), tmp_path / "model.onnx")
    rows = normal(5, 256)
    np.savez(tmp_path / "list.npz", *rows)
    np.savez(tmp_path / "named.npz", labels=np.arange(5), x=rows)
    for name in ["list", "named"]:
        cli(
            "build",
            "model.onnx",
            "--device",
            "cpu",
            "--precision",
            "int8",
            "--calibration",
            f"{name}.npz",
            "-o",
            name,
        )
    first, second = (ingot.load(tmp_path / name, device="cpu").info().ranges for name in ["list", "named"])
    assert first == second != {}
