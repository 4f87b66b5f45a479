"""Builds and runs through ingot.tensorrt, on either device."""

import numpy as np

import ingot.tensorrt as trt


class Logger(trt.ILogger):
    def __init__(self):
        super().__init__()
        self.errors, self.warnings = [], []

    def log(self, severity, msg):
        {self.ERROR: self.errors, self.WARNING: self.warnings}.get(severity, []).append(msg)


class Memory:
    """An array where the engine wants it."""

    def __init__(self, array, device):
        self.dtype, self.shape = array.dtype, array.shape
        self.bytes = np.frombuffer(array.tobytes() + b"\0", np.uint8).copy()
        self.address = self.bytes.ctypes.data
        if device == "cuda":
            import torch

            self.bytes = torch.from_numpy(self.bytes).cuda()
            self.address = self.bytes.data_ptr()

    def read(self):
        data = self.bytes if isinstance(self.bytes, np.ndarray) else self.bytes.cpu().numpy()
        return data[: trt.volume(self.shape) * self.dtype.itemsize].view(self.dtype).reshape(self.shape)


class Allocator(trt.IOutputAllocator):
    def __init__(self, engine, device):
        super().__init__()
        self.engine, self.device, self.memory = engine, device, {}

    def reallocate_output(self, tensor_name, memory, size, alignment):
        self.memory[tensor_name] = Memory(np.zeros(size, np.uint8), self.device)
        return self.memory[tensor_name].address

    def notify_shape(self, tensor_name, shape):
        memory = self.memory[tensor_name]
        memory.dtype, memory.shape = (
            np.dtype(trt.nptype(self.engine.get_tensor_dtype(tensor_name))),
            tuple(shape),
        )


class Program:
    def __init__(self, device):
        self.device, self.logger = device, Logger()
        self.builder = trt.Builder(self.logger)
        self.network = self.builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.EXPLICIT_BATCH))
        self.config = self.builder.create_builder_config()
        self.config.clear_flag(trt.BuilderFlag.TF32)
        self.config.builder_optimization_level = 0
        self.feed = {}

    def input(self, array, shape=None):
        name = f"x{len(self.feed)}"
        self.feed[name] = array
        return self.network.add_input(name, trt.Weights(array).dtype, shape or array.shape)

    def constant(self, values, dtype=np.int32):
        return self.network.add_constant(np.shape(values), np.array(values, dtype)).get_output(0)

    def parse(self, model):
        assert trt.OnnxParser(self.network, self.logger).parse(model.SerializeToString()), self.logger.errors

    def build(self, *outputs):
        for output in outputs:
            self.network.mark_output(output.get_output(0) if isinstance(output, trt.ILayer) else output)
        plan = self.builder.build_serialized_network(self.network, self.config)
        assert plan is not None and not self.logger.errors, self.logger.errors
        self.engine = trt.Runtime(self.logger).deserialize_cuda_engine(plan)
        self.context = self.engine.create_execution_context()
        return self

    def refusal(self):
        assert self.builder.build_serialized_network(self.network, self.config) is None
        return self.logger.errors.pop()

    def run(self, **feed):
        """The outputs, in their order."""
        inputs = {name: Memory(array, self.device) for name, array in (feed or self.feed).items()}
        for name, memory in inputs.items():
            assert self.context.set_input_shape(name, memory.shape), self.logger.errors
            self.context.set_tensor_address(name, memory.address)
        allocator = Allocator(self.engine, self.device)
        outputs = [
            name for name in self.engine if self.engine.get_tensor_mode(name) == trt.TensorIOMode.OUTPUT
        ]
        for name in outputs:
            self.context.set_output_allocator(name, allocator)
        assert self.context.execute_async_v3(0), self.logger.errors
        return [allocator.memory[name].read() for name in outputs]
