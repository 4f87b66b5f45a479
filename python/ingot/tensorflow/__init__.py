"""Ingot within TensorFlow, with the interface of TF-TRT.

converter = TrtGraphConverterV2(input_saved_model_dir="model", precision_mode="FP16")
converter.convert()
converter.save("converted")
outputs = load("converted").signatures["serving_default"](image=x)
"""

from ingot.tensorflow.converter import (
    DEFAULT_TRT_CONVERSION_PARAMS,
    TrtConversionParams,
    TrtGraphConverterV2,
    TrtPrecisionMode,
)
from ingot.tensorflow.saving import ConvertedModel, load

__all__ = [
    "DEFAULT_TRT_CONVERSION_PARAMS",
    "ConvertedModel",
    "TrtConversionParams",
    "TrtGraphConverterV2",
    "TrtPrecisionMode",
    "load",
]
