from __future__ import annotations

import os
from typing import Any

from ingot import _tensorrt
from ingot.error import Error
from ingot.tensorrt.basics import Weights, WeightsLike, as_buffer, as_weights
from ingot.tensorrt.callbacks import ILogger
from ingot.tensorrt.engine import ICudaEngine
from ingot.tensorrt.enums import DataType, TensorLocation, WeightsRole
from ingot.tensorrt.generation import removed_in
from ingot.tensorrt.hints import RefitterHints
from ingot.tensorrt.parser import ErrorList


@removed_in(11, "set_dynamic_range", "get_tensors_with_dynamic_range")
class Refitter(RefitterHints):
    __slots__ = ("_given", "_native")

    def __init__(self, engine: ICudaEngine, logger: ILogger) -> None:
        super().__init__(logger)
        self._native = _tensorrt.Refitter(engine._native)
        self._given: dict[str, Weights] = {}

    def set_named_weights(
        self, name: str, weights: WeightsLike, location: TensorLocation = TensorLocation.HOST
    ) -> bool:
        given = as_weights(weights)
        is_set = self._succeeds(self._native.set, name, given._parts(), location is TensorLocation.DEVICE)
        if is_set:
            self._given[name] = given
        return is_set

    def set_weights(self, layer_name: str, role: WeightsRole, weights: WeightsLike) -> bool:
        for layer, number, name in self._native.layer_weights():
            if (layer, number) == (layer_name, int(role)):
                return self.set_named_weights(name, weights)
        self._report(
            Error(f"layer '{layer_name}' has no {role.name} weights, or the build lacked the flag REFIT")
        )
        return False

    def unset_named_weights(self, weights_name: str) -> bool:
        return self._attempt(lambda: self._native.unset(weights_name), False)

    def get_named_weights(self, weights_name: str) -> Weights:
        return self._given.get(weights_name, Weights())

    def get_weights_prototype(self, weights_name: str) -> Weights:
        dtype, count = self._attempt(lambda: self._native.prototype(weights_name), (0, -1))
        return Weights(DataType(dtype), 0, count)

    def get_weights_location(self, weights_name: str) -> TensorLocation:
        is_on_device = self._attempt(lambda: self._native.is_on_device(weights_name), False)
        return TensorLocation.DEVICE if is_on_device else TensorLocation.HOST

    def set_dynamic_range(self, tensor_name: str, range: object) -> bool:
        return self._lacks("refitting a dynamic range; build again")

    def get_tensors_with_dynamic_range(self) -> list[str]:
        return []

    def get_all_weights(self) -> list[str]:
        return self._native.names

    def get_all(self) -> tuple[list[str], list[WeightsRole]]:
        entries = self._native.layer_weights()
        return [layer for layer, _, _ in entries], [WeightsRole(role) for _, role, _ in entries]

    def get_missing_weights(self) -> list[str]:
        """An engine keeps all its weights, so none is ever missing."""
        return []

    def get_missing(self) -> tuple[list[str], list[WeightsRole]]:
        return [], []

    def refit_cuda_engine(self) -> bool:
        return self._succeeds(self._native.refit)

    def refit_cuda_engine_async(self, stream_handle: int) -> bool:
        return self.refit_cuda_engine()


class OnnxParserRefitter(ErrorList):
    __slots__ = ("_is_loaded", "_native")

    def __init__(self, refitter: Refitter, logger: ILogger) -> None:
        super().__init__(logger)
        self._native = refitter._native
        self._is_loaded = False

    def refit_from_bytes(self, model: Any, path: str | None = None) -> bool:
        return self._succeeds(self._native.set_from_model, as_buffer(model), os.fspath(path or ""))

    def refit_from_file(self, model: str | os.PathLike[str]) -> bool:
        return self._succeeds(self._native.set_from_file, os.fspath(model))

    def load_model_proto(self, model: Any, path: str | None = None) -> bool:
        self._is_loaded = self.refit_from_bytes(model, path)
        return self._is_loaded

    def load_initializer(self, name: str, data: int, size: int) -> bool:
        return self._succeeds(self._native.set_bytes, name, data, size)

    def refit_model_proto(self) -> bool:
        return self._is_loaded
