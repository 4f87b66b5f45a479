"""ONNX Runtime as a model of Triton's Python back end. The server runs this file."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

sys.path.append(os.environ["PYTHONPATH"])  # The server's interpreter does not read it.

import numpy as np
import onnxruntime
import triton_python_backend_utils as triton


class TritonPythonModel:
    def initialize(self, arguments: dict[str, str]) -> None:
        path = Path(arguments["model_repository"], arguments["model_version"], "model.onnx")
        self.session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])

    def execute(self, requests: list[Any]) -> list[Any]:
        inputs = [triton.get_input_tensor_by_name(request, "input").as_numpy() for request in requests]
        (output,) = self.session.run(
            None, {"input": np.concatenate(inputs) if len(inputs) > 1 else inputs[0]}
        )
        parts = np.split(output, np.cumsum([len(rows) for rows in inputs[:-1]], dtype=int))
        return [triton.InferenceResponse([triton.Tensor("output", part)]) for part in parts]
