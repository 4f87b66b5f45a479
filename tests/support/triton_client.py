"""tritonclient, in the environment that holds it. It answers the pickled calls of triton_requests.py."""

import base64
import contextlib
import ctypes
import pickle
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.shared_memory import SharedMemory

import numpy as np
import tritonclient.grpc
import tritonclient.http
from tritonclient.utils import InferenceServerException, np_to_triton_dtype, triton_to_np_dtype

REGION_BYTES = 1 << 20


@contextlib.contextmanager
def system_region(client, name):
    """Gives the functions that write and read it."""
    memory = SharedMemory(name, create=True, size=REGION_BYTES)
    client.register_system_shared_memory(name, f"/{name}", REGION_BYTES)

    def write(data):
        memory.buf[: len(data)] = data

    try:
        yield write, lambda: bytes(memory.buf)
    finally:
        client.unregister_system_shared_memory(name)
        memory.unlink()


@contextlib.contextmanager
def cuda_region(client, name):
    cuda = ctypes.CDLL("libcuda.so.1")
    context, memory, handle = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.create_string_buffer(64)
    assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == cuda.cuMemAlloc_v2(ctypes.byref(memory), REGION_BYTES) == 0
    assert cuda.cuIpcGetMemHandle(handle, memory) == 0
    client.register_cuda_shared_memory(name, base64.b64encode(handle.raw), 0, REGION_BYTES)

    def write(data):
        assert cuda.cuMemcpyHtoD_v2(memory, data, ctypes.c_size_t(len(data))) == cuda.cuCtxSynchronize() == 0

    def read():
        data = ctypes.create_string_buffer(REGION_BYTES)
        assert cuda.cuMemcpyDtoH_v2(data, memory, ctypes.c_size_t(REGION_BYTES)) == 0
        return data.raw

    try:
        yield write, read
    finally:
        client.unregister_cuda_shared_memory(name)
        cuda.cuMemFree_v2(memory)


def infer(addresses, model, feed, protocol="grpc", outputs=None, memory=None, in_place=False, **options):
    """The outputs by name, or the server's message. With `in_place`, they go where the last input is."""
    module = getattr(tritonclient, protocol)
    with module.InferenceServerClient(addresses[protocol]) as client, contextlib.ExitStack() as regions:

        def region():
            name = uuid.uuid4().hex
            return name, *regions.enter_context(
                {"system": system_region, "cuda": cuda_region}[memory](client, name)
            )

        inputs, wanted, readers = [], [module.InferRequestedOutput(name) for name in outputs or ()], {}
        for name, array in feed.items():
            inputs.append(module.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)))
            if memory:
                shared, write, read = region()
                write(array.tobytes())
                inputs[-1].set_shared_memory(shared, array.nbytes)
            else:
                inputs[-1].set_data_from_numpy(array)
        for output in wanted if memory else ():
            shared, _, readers[output.name()] = (shared, write, read) if in_place else region()
            output.set_shared_memory(shared, REGION_BYTES)
        try:
            result = client.infer(model, inputs, outputs=wanted or None, **options)
        except InferenceServerException as error:
            return error.message()

        answer = {}
        response = result.get_response(as_json=True) if protocol == "grpc" else result.get_response()
        for output in response.get("outputs", ()):
            name, shape = output["name"], [int(size) for size in output["shape"]]
            if memory:
                elements = np.frombuffer(readers[name](), triton_to_np_dtype(output["datatype"]))
                answer[name] = elements[: np.prod(shape)].reshape(shape)
            else:
                answer[name] = result.as_numpy(name)
        return answer


def main():
    while sys.stdin.buffer.peek():
        addresses, requests = pickle.load(sys.stdin.buffer)
        with ThreadPoolExecutor(len(requests)) as threads:
            pending = [threads.submit(infer, addresses, **request) for request in requests]
        pickle.dump([answer.result() for answer in pending], sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
