"""DLPack, streams and graph capture, with PyTorch as the caller."""

from concurrent.futures import ThreadPoolExecutor

import networks
import pytest
from judge import assert_close

import ingot

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def torch():
    if ingot.gpu_count() == 0:
        pytest.skip("there is no GPU")
    return pytest.importorskip("torch", reason="PyTorch is not installed")


@pytest.fixture(scope="module")
def engine(torch):
    return ingot.build(networks.classifier(), device="cuda", precision="fp16", effort=0)


def assert_right(engine, image, scores):
    assert_close(scores.cpu().numpy(), engine(image.cpu().numpy())["scores"], 1e-6)


def test_tensors_stay_on_the_device(torch, engine):
    image = torch.randn(2, 3, 32, 32, device="cuda")
    scores = torch.from_dlpack(engine(image)["scores"])
    assert scores.is_cuda
    assert_right(engine, image, scores)


def test_new_and_unaligned_addresses_on_every_call(torch, engine):
    context = engine.create_context()
    images, scores = torch.randn(20 + 3 * 32 * 32, device="cuda"), torch.zeros(30, device="cuda")
    for start in [*range(20)] * 2:
        image, out = images[start:][: 3 * 32 * 32].view(1, 3, 32, 32), scores[start:][:10].view(1, 10)
        context.run({"image": image}, out={"scores": out})
        assert_right(engine, image, out)


def test_a_strided_tensor_is_refused(torch, engine):
    with pytest.raises(ingot.Error, match="not contiguous"):
        engine(torch.randn(1, 32, 32, 3, device="cuda").permute(0, 3, 1, 2))


@pytest.mark.parametrize("share_a_stream", [True, False])
def test_threads_never_share_an_arena(torch, engine, share_a_stream):
    shared = torch.cuda.Stream()

    def work(seed):
        context, stream = engine.create_context(), shared if share_a_stream else torch.cuda.Stream()
        with torch.cuda.stream(stream):
            image = torch.from_numpy(networks.normal(4, 3, 64, 64, seed=seed)).cuda()
            results = [
                torch.from_dlpack(context.run({"image": image}, stream=stream)["scores"]) for _ in range(200)
            ]
            assert all(torch.equal(result, results[0]) for result in results)
            assert_right(engine, image, results[0])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, range(2)))


def test_a_captured_run_replays_on_another_stream_after_a_trim(torch, engine):
    context, graph = engine.create_context(), torch.cuda.CUDAGraph()
    image, scores = torch.randn(2, 3, 32, 32, device="cuda"), torch.zeros(2, 10, device="cuda")
    with torch.cuda.graph(graph):
        context.run({"image": image}, out={"scores": scores}, stream=torch.cuda.current_stream())
    ingot.trim_memory("cuda")
    engine(networks.normal(8, 3, 64, 64))
    with torch.cuda.stream(torch.cuda.Stream()):
        image.normal_()
        graph.replay()
        assert_right(engine, image, scores)


def test_an_output_with_an_inputs_name_is_written_where_asked(torch):
    network = ingot.Network()
    network.add_output(network.add_input("x", "float32", [4]))
    x, same = torch.arange(4.0, device="cuda"), torch.zeros(4, device="cuda")
    ingot.build(network, device="cuda").create_context().run({"x": x}, out={"x": same})
    assert same.tolist() == [0, 1, 2, 3]
