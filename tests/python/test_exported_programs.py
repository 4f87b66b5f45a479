"""`ingot.build` of a program of torch.export, and refits by PyTorch's names."""

import pytest
from judge import assert_close

import ingot

torch = pytest.importorskip("torch")
nn = torch.nn

pytestmark = pytest.mark.full


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.norm = nn.Embedding(50, 32), nn.BatchNorm1d(32)
        self.blocks = nn.Sequential(nn.Linear(32, 32, bias=False), nn.GELU(), nn.Linear(32, 32))
        self.head = nn.Linear(32, 50, bias=False)
        self.head.weight = self.embedding.weight
        self.eval()

    def forward(self, tokens):
        hidden = self.blocks(self.norm(self.embedding(tokens).transpose(1, 2)).transpose(1, 2))
        return self.head(hidden), hidden.transpose(1, 2)


def tokens(*shape):
    return torch.randint(0, 50, shape)


def exported(model):
    sizes = {0: torch.export.Dim("batch"), 1: torch.export.Dim("length")}
    return torch.export.export(model, (tokens(2, 7),), dynamic_shapes=[sizes])


def assert_runs_as(engine, model, x, tolerance=1e-4):
    with torch.no_grad():
        for actual, expected in zip(engine(x.numpy()).values(), model(x), strict=True):
            assert_close(actual.astype("float32"), expected.float().numpy(), tolerance)


def test_it_keeps_its_dynamic_sizes_and_its_names(device):
    model = Tied()
    engine = ingot.build(exported(model), device=device, effort=0)
    assert [(tensor.name, tensor.typical_shape) for tensor in engine.inputs] == [("tokens", (2, 7))]
    assert "blocks.2.weight" in [weight.name for weight in engine.weights]
    for shape in (2, 7), (5, 19):
        assert_runs_as(engine, model, tokens(*shape))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 3e-2)])
@pytest.mark.parametrize("form", ["state dict", "safetensors"])
def test_a_refit_takes_the_modules_own_weights(tmp_path, form, dtype, tolerance):
    engine, other = ingot.build(exported(Tied().to(dtype)), device="cpu"), Tied().to(dtype)
    weights = other.state_dict()
    if form == "safetensors":
        pytest.importorskip("safetensors.torch").save_model(other, weights := tmp_path / "model.safetensors")
    engine.refit(weights)
    assert_runs_as(engine, other, tokens(3, 4), tolerance)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_so_does_that_of_a_model_exported_as_onnx(tmp_path):
    model, x = Tied(), tokens(2, 7)
    torch.onnx.export(model, (x,), tmp_path / "model.onnx", dynamo=False)
    engine = ingot.build(tmp_path / "model.onnx", device="cpu")
    assert "blocks.0.weight" not in [weight.name for weight in engine.weights]
    merged = {f"blocks.{i}.weight": nn.init.normal_(model.blocks[i].weight, std=0.2) for i in (0, 2)}
    engine.refit(merged)
    assert_runs_as(engine, model, x)


def test_what_a_module_writes_to_becomes_a_state_or_an_output(device):
    class Smoothing(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("calls", torch.zeros(()))
            self.register_buffer("mean", torch.tensor([1.0, 2, 3]))

        def forward(self, x):
            return self.mean.lerp_(x.mul_(2), 0.5) + self.calls.add_(1)

    context = ingot.build(torch.export.export(Smoothing(), (torch.ones(3),)), device=device).create_context()
    for _ in range(2):
        model = Smoothing()
        for x in torch.randn(3, 3):
            outputs = context.run({"x": x.numpy()})
            assert_close(outputs["output"], model(x).numpy(), 1e-6)
            assert_close(outputs["x_out"], x.numpy(), 0)
        context.reset_state()


def test_sizes_from_the_data_and_random_numbers(device):
    class Choosing(nn.Module):
        def forward(self, x):
            places, count = (x > 0).nonzero(), (x > 1).sum().item()
            return (
                places * 2,
                x[x[:, 0] > 0].sum(0),
                torch.arange(count),
                torch.randperm(9),
                torch.randn(4000),
            )

    engine = ingot.build(torch.export.export(Choosing(), (torch.randn(6, 5),)), device=device, effort=0)
    for x in torch.randn(6, 5), -torch.ones(6, 5):
        *exact, order, noise = engine(x.numpy()).values()
        for actual, expected in zip(exact, Choosing()(x), strict=False):
            assert_close(actual, expected.numpy(), 1e-6)
        assert sorted(order) == list(range(9)) and abs(noise.mean()) < 0.1 and abs(noise.std() - 1) < 0.1


def test_what_it_cannot_take_is_named():
    class Gamma(nn.Module):
        def forward(self, x):
            return x.lgamma().digamma()

    with pytest.raises(ingot.Error, match=r"digamma.*lgamma"):
        ingot.build(torch.export.export(Gamma(), (torch.ones(3),)), device="cpu")
