"""Converts two Keras models as TF-TRT did: a CNN, and one with an operator that stays with TensorFlow."""

import os
import tempfile
from pathlib import Path

os.environ["NO_GCE_CHECK"] = "true"  # TensorFlow then never asks Google's metadata server for credentials.

import keras
import numpy as np
import tensorflow as tf

from ingot import tensorflow as trt


def network(middle: keras.Layer) -> keras.Model:
    layers = keras.layers
    return keras.Sequential(
        [
            keras.Input((64, 64, 3), name="image"),
            layers.Conv2D(32, 3, strides=2, padding="same"),
            layers.BatchNormalization(),
            layers.ReLU(),
            middle,
            layers.SeparableConv2D(64, 3, activation="swish"),
            layers.GlobalAveragePooling2D(),
            layers.Dense(10, activation="softmax"),
        ]
    )


def show(model: keras.Model, folder: Path) -> None:
    x = np.random.default_rng(0).random((4, 64, 64, 3), np.float32)
    model.export(str(folder / "model"), verbose=False)

    converter = trt.TrtGraphConverterV2(input_saved_model_dir=folder / "model", memory_limit="512MiB")
    converter.convert()
    converter.build(input_fn=lambda: [x])
    converter.summary()
    converter.save(folder / "converted")

    (scores,) = trt.load(folder / "converted").signatures["serving_default"](image=tf.constant(x)).values()
    print(f"The result is at most {np.abs(scores - model(x)).max():.1e} from Keras's.\n")


if __name__ == "__main__":
    for middle in (keras.layers.MaxPool2D(), keras.layers.Lambda(lambda x: tf.math.lgamma(x + 1))):
        with tempfile.TemporaryDirectory() as temporary:
            show(network(middle), Path(temporary))
