import os
import subprocess
import sys

import numpy as np
import pytest
from judge import assert_close
from networks import normal

import ingot

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("cache")]


# Imported late, so that a run without these tests does not wait for it.
@pytest.fixture(scope="module", autouse=True)
def framework():
    global tf, keras, trt
    os.environ["NO_GCE_CHECK"] = "true"
    tf, keras = pytest.importorskip("tensorflow"), pytest.importorskip("keras")
    trt = ingot.tensorflow


def cnn(middle=None):
    layers = keras.layers
    model = keras.Sequential(
        [
            keras.Input((None, None, 3), name="image"),
            layers.Conv2D(32, 3, strides=2, padding="same"),
            layers.BatchNormalization(moving_mean_initializer="random_normal"),
            layers.ReLU(),
            middle or layers.MaxPool2D(),
            layers.SeparableConv2D(256, 3, activation="swish"),
            layers.GlobalAveragePooling2D(),
            layers.Dropout(0.5),
            layers.Dense(1000),
        ]
    )
    return model


def converter_for(model, tmp_path, **options):
    if isinstance(model, keras.Model):
        model.export(str(tmp_path / "model"), verbose=False)
    else:
        tf.saved_model.save(model, str(tmp_path / "model"), signatures=model.run)
    return trt.TrtGraphConverterV2(input_saved_model_dir=tmp_path / "model", device="cpu", **options)


def module_of(function, *specs):
    module = tf.Module()
    module.run = tf.function(function, input_signature=specs)
    return module


def summary_of(converter):
    lines = []
    converter.summary(print_fn=lines.append)
    return "\n".join(lines)


def only(outputs):
    (output,) = outputs.values()
    return output.numpy()


def run_in_new_process(folder, x):
    np.save(folder / "x.npy", x)
    program = """
import numpy as np, tensorflow as tf, ingot.tensorflow
function = ingot.tensorflow.load("converted", device="cpu").signatures["serving_default"]
np.save("y.npy", *function(image=tf.constant(np.load("x.npy"))).values())
"""
    subprocess.run([sys.executable, "-c", program], cwd=folder, check=True)
    return np.load(folder / "y.npy")


def test_a_cnn_is_one_engine_that_is_built_at_the_first_call(tmp_path):
    model = cnn()
    converter = converter_for(model, tmp_path)
    function = converter.convert()
    assert "not built" in summary_of(converter)
    for x in (normal(2, 32, 32, 3), normal(3, 21, 40, 3)):
        assert_close(only(function(image=tf.constant(x))), model(x), 2e-5)
    summary = summary_of(converter)
    assert "not built" not in summary and "engines: 1" in summary and "100.00%" in summary


@pytest.mark.parametrize("builds", [True, False])
def test_an_unsupported_operator_stays_and_the_saved_model_runs_elsewhere(tmp_path, builds):
    model, x = cnn(keras.layers.Lambda(lambda x: tf.math.lgamma(x + 1))), normal(2, 32, 32, 3)
    converter = converter_for(model, tmp_path)
    converter.convert()
    if builds:
        converter.build(lambda: [x, {"image": normal(4, 16, 48, 3)}])
    assert "engines: 2" in summary_of(converter) and "Lgamma: 1x" in summary_of(converter)
    converter.save(tmp_path / "converted")

    assets = sorted((tmp_path / "converted" / "assets").glob("segment*"))
    assert [path.suffix for path in assets] == [".engine" if builds else ".onnx"] * 2
    if builds:
        assert ingot.load(assets[0], device="cpu").inputs[0].typical_shape == (4, 32, 48, 3)
    rest = [tmp_path / "converted" / "saved_model.pb", *(tmp_path / "converted" / "variables").iterdir()]
    assert sum(path.stat().st_size for path in rest) < 4 * model.count_params() / 20
    assert_close(run_in_new_process(tmp_path, x), model(x), 2e-5)


def test_small_segments_stay_with_tensorflow(tmp_path):
    module = module_of(lambda x: tf.tanh(tf.math.lgamma(tf.exp(x))), tf.TensorSpec([None], name="x"))
    for size, engines in ((1, 2), (2, 0)):
        parameters = trt.DEFAULT_TRT_CONVERSION_PARAMS._replace(minimum_segment_size=size)
        converter = converter_for(module, tmp_path, conversion_params=parameters)
        assert_close(only(converter.convert()(tf.constant(normal(5)))), module.run(normal(5)), 2e-5)
        assert f"engines: {engines}" in summary_of(converter)


def test_what_fails_in_translation_is_found_and_left(tmp_path):
    def function(x, axis):
        return {"sum": tf.tanh(tf.cumsum(tf.exp(x) * 2, axis) + 1), "twice": x * 2}

    module = module_of(function, tf.TensorSpec([2, 3], name="x"), tf.TensorSpec([], tf.int32, "axis"))
    converter = converter_for(module, tmp_path, minimum_segment_size=1)
    outputs = converter.convert()(x=tf.constant(normal(2, 3)), axis=tf.constant(1))
    for name, expected in module.run(normal(2, 3), 1).items():
        assert_close(outputs[name].numpy(), expected, 2e-5)
    assert "Cumsum: 1x, since" in summary_of(converter) and "engines: 2" in summary_of(converter)


def test_tables_loops_and_assertions_stay_with_tensorflow(tmp_path):
    lookup = keras.layers.StringLookup(vocabulary=["a", "b", "c"])
    head = keras.Sequential(
        [keras.layers.Embedding(4, 8), keras.layers.LSTM(8), keras.layers.Dense(3, "tanh")]
    )
    head(np.zeros((1, 2)))

    def function(words):
        tf.debugging.assert_less(tf.shape(words)[1], 4, "too long")
        return head(lookup(words))

    module = module_of(function, tf.TensorSpec([None, None], tf.string, "words"))
    module.kept = [lookup.lookup_table, [variable.value for variable in head.variables]]
    converter = converter_for(module, tmp_path)
    words = tf.constant([["a", "c", "x"], ["b", "b", "a"]])
    assert_close(only(converter.convert()(words)), module.run(words), 2e-5)
    converter.save(tmp_path / "converted")
    loaded = trt.load(tmp_path / "converted", device="cpu")
    assert_close(only(loaded(words=words)), module.run(words), 2e-5)
    with pytest.raises(tf.errors.InvalidArgumentError, match="too long"):
        loaded(words=tf.constant([["a"] * 4]))


def test_int8_calibrates_each_segment(tmp_path):
    model, x = cnn(keras.layers.Lambda(lambda x: tf.math.lgamma(x + 1))), normal(8, 32, 32, 3)
    converter = converter_for(model, tmp_path, precision_mode=trt.TrtPrecisionMode.INT8)
    with pytest.raises(ValueError, match="calibration_input_fn is needed"):
        converter.convert()
    function = converter.convert(calibration_input_fn=lambda: [(x[:4],), (x[4:],)])
    assert_close(only(function(tf.constant(x))), model(x), 5e-2)
    converter.save(tmp_path / "converted")
    engines = (tmp_path / "converted" / "assets").glob("*.engine")
    assert [ingot.load(path, device="cpu").info().precision for path in engines] == ["int8"] * 2


def test_the_memory_limit_holds(tmp_path):
    try:
        converter = converter_for(cnn(), tmp_path, memory_limit="16MiB")
        converter.convert()
        with pytest.raises(ingot.Error) as failure:
            converter.build(lambda: [normal(1, 2048, 2048, 3)])
        assert failure.value.code == "out_of_memory"
    finally:
        ingot.set_memory_limit(None, "cpu")


def test_a_model_that_a_later_release_saved_is_refused(tmp_path):
    (tmp_path / "assets").mkdir()
    (tmp_path / "assets" / "ingot.json").write_text('{"version": 2}')
    with pytest.raises(ingot.Error, match="saved in format 2"):
        trt.load(tmp_path)


def test_wrong_calls(tmp_path):
    counter = module_of(lambda x: x + counter.count.assign_add(1.0), tf.TensorSpec([], name="x"))
    counter.count = tf.Variable(0.0)
    converter = converter_for(counter, tmp_path)
    with pytest.raises(RuntimeError, match="before save"):
        converter.save(tmp_path / "converted")
    with pytest.raises(ingot.Error, match="writes to a variable"):
        converter.convert()
    with pytest.raises(ValueError, match="not FP32, FP16 or INT8"):
        converter_for(counter, tmp_path, precision_mode="FP64")
    with pytest.raises(ingot.Error, match="holds no model"):
        trt.load(tmp_path / "model")
