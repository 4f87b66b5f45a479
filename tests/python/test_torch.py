import copy
import gc
import logging

import pytest
from judge import assert_close

import ingot

torch = pytest.importorskip("torch")
nn, F = torch.nn, torch.nn.functional

pytestmark = [pytest.mark.full, pytest.mark.usefixtures("cache")]


@pytest.fixture(autouse=True)
def fresh(monkeypatch):
    torch.compiler.reset()
    torch.manual_seed(0)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)
    with torch.no_grad():
        yield


@pytest.fixture
def engines(monkeypatch):
    """Those that are loaded from now on."""
    loaded = []

    def load(*arguments, **options):
        loaded.append(ingot.load(*arguments, **options))
        return loaded[-1]

    monkeypatch.setattr("ingot.torch.part.load", load)
    return loaded


@pytest.fixture
def kept(caplog):
    """The operators that stay with PyTorch."""
    caplog.set_level(logging.INFO, "ingot")
    return lambda: [str(r.args[1]) for r in caplog.records if r.msg.startswith("PyTorch keeps")]


def compiled(function, **arguments):
    options = {"effort": 0} | arguments.pop("options", {})
    return torch.compile(function, backend="ingot", options=options, **arguments)


def assert_same(actual, expected, tolerance=2e-5):
    actual, expected = (torch.utils._pytree.tree_leaves(tree) for tree in (actual, expected))
    for number, (one, other) in enumerate(zip(actual, expected, strict=True)):
        assert (one.dtype, one.device) == (other.dtype, other.device), f"output {number}"
        arrays = ((t.float() if t.is_floating_point() else t).detach().cpu().numpy() for t in (one, other))
        assert_close(*arrays, tolerance, f"output {number}")


def network():
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3, 2, 1),
        nn.BatchNorm2d(16),
        nn.ReLU(),
        nn.MaxPool2d(3, 2, 1),
        nn.Conv2d(16, 16, 3, groups=16),
        nn.SiLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(16, 10),
    )
    model(torch.randn(4, 3, 16, 16))
    return model.eval()


def attention(x, **arguments):
    return F.scaled_dot_product_attention(x, x.cos(), x.sin(), **arguments)


def written_into(x):
    y = x * 2
    y[:, 1:3] = x[:, :2]
    y[1] += 1
    return y


def written_at(x, i):
    y = x + 1
    y[:, i[0].argsort(stable=True), :, 1] = 5.0
    y[:, :, i[1].argsort(stable=True) + 1] = x[0, :, :4]
    return y


# Each takes floats of shape [2, 4, 6, 8], and integers from 0 to 3 of shape [2, 4].
FUNCTIONS = {
    "unary": lambda x, i: [
        f(x.sigmoid()) for f in (torch.acos, torch.log, torch.rsqrt, torch.erf, torch.tan, torch.reciprocal)
    ],
    "activations": lambda x, i: [
        *(f(3 * x) for f in (F.gelu, F.silu, F.hardswish, F.hardsigmoid, F.relu6, F.leaky_relu, F.elu)),
        F.gelu(x, approximate="tanh"),
        x.clamp(max=0.5),
    ],
    "promotion": lambda x, i: [i / 3, i * 0.5, i.exp(), i + (i > 1), torch.add(x, 2, alpha=3), 2**x, 1 - i],
    "integers": lambda x, i: [
        (i - 2) // 3,
        (i - 2) % 3,
        (i - 3).fmod(2),
        (i - 2).div(-2, rounding_mode="trunc"),
        (3 * x).long(),
    ],
    "logic": lambda x, i: [
        (i > 1.5) & (i != 3),
        ~(i == 0) | (i < 0),
        x.masked_fill(x < 0, -9),
        (i > 2).any(1),
    ],
    "views": lambda x, i: [
        x.transpose(1, -1).reshape(2, -1) + 1,
        x[1, ::2, -3:, None, -1] * 2,
        x.chunk(3, 2)[2] + x.split([1, 5], 2)[0],
        torch.stack([x, -x], 2).flatten(1, 2) + 1,
        i.repeat(2, 1, 3),
        F.pad(x, [1, -2, 0, 3], value=7),
        written_into(x),
    ],
    "making": lambda x, i: [
        torch.arange(2, x.shape[2] * 2, 3, device=x.device),
        torch.arange(0.5, 3, 0.25, device=x.device),
        torch.ones_like(x).tril() + torch.tensor([1.0] * 8, device=x.device),
    ],
    "indexing": lambda x, i: [
        x[:, i],
        x[:, i, i - 2],
        x[:, i, :, i[0]],
        x[i % 2, i],
        x.index_select(2, i[1]),
        x[:, :, 0].gather(2, i[:, :, None]),
        F.embedding(i, x[0, 0]),
    ],
    "reductions": lambda x, i: [
        x.sum(),
        x.mean(),
        x.mean([1, -1], keepdim=True),
        x.amax(2),
        x.norm(1),
        F.normalize(x, dim=-1),
        (i > 0).sum(1),
        x.argmax(),
        x.argmax(-1),
        i.int().cumsum(1),
        x.softmax(1),
        x.log_softmax(-1),
    ],
    "more arithmetic": lambda x, i: [
        *(f(x.abs() + 1.5) for f in (torch.acosh, torch.asinh, torch.log2, torch.log10)),
        *(f(x / 8) for f in (torch.log1p, torch.expm1, torch.atanh)),
        torch.log1p(x * 1e-9) * 1e9,
        torch.expm1(x * 1e-9) * 1e9,
        (3 * x).trunc() + x.log().sign(),
        x.log().isnan() | (1 / x.relu()).isinf(),
        torch.atan2(x.round(), x.flip(1, 3).round()),
        x.clamp(x[0], x[1].abs()),
        x % 0.7,
        (i & 2) | (i ^ 5) | ~i,
    ],
    "writing": lambda x, i: [
        x.index_copy(2, torch.tensor([4, 1], device=x.device), -x[:, :, :2]),
        x.index_put((i % 2, i), x[0, 0], accumulate=True),
        x.index_put((x > 0,), x.sum()),
        written_at(x, i),
        x[:, :, 0].scatter(2, i[:, :, None], 7),
        x[:, :, 0].scatter(2, i[:, :, None], x[:, :, 1]),
        x[:, :, 0, 0].scatter_add(1, i, x[:, :, 1, 1]),
        *(
            x[:, :, 0, 0].scatter_reduce(1, i, x[:, :, 1, 1], kind, include_self=with_self)
            for kind in ("sum", "prod", "mean", "amax", "amin")
            for with_self in (False, True)
        ),
        x.masked_scatter(x[0] > 0, x * 2),
        x.diagonal(1, 1, 3) + x.diagonal(-2, 2, 1).sum(),
    ],
    "orders": lambda x, i: [
        *x.max(2),
        *x.min(-1, keepdim=True),
        x.argmin(1),
        x.max() - x.min(),
        *x.topk(3, 2),
        *x.sort(1, descending=True),
        *i.sort(stable=True),
        x.prod(1),
        x.var([1, 3]),
        x.std(2, correction=0),
        (i > 2).any(),
        (x > 1).any([0, 2]),
    ],
    "volumes": lambda x, i: [
        F.max_pool3d(x[None], 2),
        F.avg_pool3d(x[None], 3, 2, 1),
        F.adaptive_avg_pool3d(x[None], (2, 3, 2)),
        F.instance_norm(x),
        F.grid_sample(x, x[:, :, :, :2], align_corners=False),
        torch.cdist(x[0], x[1, :, :3], p=1),
    ],
    "norms": lambda x, i: [
        F.layer_norm(x, x.shape[2:]),
        F.group_norm(x, 2, x[0, :, 0, 0], x[1, :, 0, 0]),
        F.batch_norm(x, x[0, :, 0, 0], x[1, :, 0, 0].exp()),
    ],
    "pools": lambda x, i: [
        F.max_pool2d(x, 3, 2, 1, ceil_mode=True),
        F.max_pool2d(x, 2, dilation=2),
        F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
        F.avg_pool2d(x, (2, 3), 2, 1, ceil_mode=True, count_include_pad=False),
    ],
    "products": lambda x, i: [
        x @ x.mT,
        torch.addmm(x[0, 0, :, 0], x[0, 1], x[1, 1].T, beta=2, alpha=0.5),
        F.conv2d(x, x[:, :2, :3, :2], x[:, 0, 0, 0], (2, 1), 1, (1, 2), 2),
        F.conv_transpose2d(x, x[0, :, None, :3, :3], None, 2, 1, 1),
        F.conv1d(x[0], x[1, :, :, :3], padding=1),
    ],
    "attention": lambda x, i: [
        attention(x),
        attention(x, is_causal=True, scale=0.3),
        attention(x, attn_mask=(x[0, 0, :, :1] > 0).expand(6, 6)),
        attention(x, attn_mask=torch.arange(6, device=x.device).expand(6, 6) >= 0),
        attention(x, attn_mask=torch.arange(6, device=x.device).expand(6, 6) >= 1),
        attention(x, attn_mask=x[:, :1, :, :6]),
        attention(x, attn_mask=(x[0, 0, :, :6] > 0) | (x[0, 0, :, :6] == x[0, 0, :, :6].amax(1, True))),
    ],
    "scalars and bools": lambda x, i: [
        x.sum().softmax(0) + x.mean().cumsum(0) + x.max().max(0).values,
        x[0, 0, 0].gather(0, i[0, 0]),
        (i > 1) + (i < 1) * (i == 0),
        (i > 2).amax(1),
        i.ceil() + torch.arange(0.5, 4, device=x.device, dtype=torch.int64)[:4],
        x.div(0.3, rounding_mode="floor") + x.div(x[0], rounding_mode="trunc"),
    ],
    "rarer pools": lambda x, i: [
        F.adaptive_avg_pool2d(x, (4, 5)),
        F.adaptive_avg_pool3d(x, (3, 7, 3)),
        F.avg_pool2d(x[0], 3, 2, 1, ceil_mode=True, divisor_override=5),
        *F.max_pool2d(x, 3, 2, 1, return_indices=True),
    ],
    "norms along an axis of size 1": lambda x, i: [
        torch.linalg.vector_norm(x[..., :1], order, axes, keep) + 1
        for order in (1, 2, 3)
        for axes in (-1, 3, (-1, 1))
        for keep in (False, True)
    ],
    "distances and bags": lambda x, i: [
        F.pdist(x[0, 0]),
        torch.cdist(x[0], x[1], p=float("inf")) + x.norm(3),
        *(F.embedding_bag(i, x[0, 0], mode=mode, padding_idx=1) for mode in ("sum", "mean", "max")),
    ],
    "strides": lambda x, i: [
        (x + 1).as_strided((3, 5), (7, 2), 4) * 2,
        x.slice_scatter(x[..., :3], 3, 1, 7, 2),
    ],
    "complex numbers": lambda x, i: [
        torch.fft.rfft2(x).abs(),
        torch.fft.irfft(torch.fft.rfft(x, norm="ortho") * 2j, 8),
        torch.view_as_real(
            torch.fft.ifft(torch.view_as_complex(x.view(2, 4, -1, 2)) * torch.polar(x.sum(), x.mean()))
        )
        + 1,
    ],
    "resizing": lambda x, i: [
        F.interpolate(x, (9, 5)),
        F.interpolate(x, (12, 11), mode="bilinear"),
        F.interpolate(x, (7, 16), mode="bilinear", align_corners=True),
    ],
}


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_operators(device, name, dynamic, engines, kept):
    inputs = torch.randn(2, 4, 6, 8, device=device), torch.randint(0, 4, (2, 4), device=device)
    assert_same(compiled(FUNCTIONS[name], dynamic=dynamic)(*inputs), FUNCTIONS[name](*inputs))
    assert engines
    if not dynamic:
        assert (kept(), len(engines)) == ([], 1)


def test_every_core_operator_of_inference_is_taken():
    from ingot.torch.operators import decompositions, table

    names = (
        name.removeprefix("aten::")
        for name in torch._C._dispatch_get_all_op_names()
        if name.startswith("aten::")
    )
    core = [op for op in map(table.overload_of, names) if torch.Tag.core in op.tags]
    known = {**table.OPERATORS, **table.COMPLEX_OPERATORS, **decompositions()}
    # PyTorch rewrites these two kinds before a backend sees them.
    left = [op for op in core if op not in known and not op._can_decompose() and not op._schema.is_mutable]
    assert len(core) > 150 and [op for op in left if "backward" not in op.name()] == []


def test_a_complex_tensor_crosses_to_pytorch_and_back(device, engines, kept):
    def function(x):
        return torch.fft.fft(x).mT.sin() * x.T

    x = torch.randn(5, 8, device=device)
    assert_same(*(torch.view_as_real(f(x)) for f in (compiled(function), function)))
    assert (kept(), len(engines)) == (["aten.sin.default"], 2)


def test_one_engine_serves_every_size(device, engines):
    model = network().to(device)
    run = compiled(model, dynamic=True)
    # PyTorch itself compiles again when the size before a pool turns from even to odd.
    for shape in [(2, 3, 32, 48), (5, 3, 43, 23), (3, 3, 64, 36)]:
        x = torch.randn(shape, device=device)
        assert_same(run(x), model(x))
    assert len(engines) == 1


def test_a_size_that_no_input_shows(device, engines):
    def function(x, n):
        return x + torch.arange(n, device=x.device)[:, None]

    run, x = compiled(function, dynamic=True), torch.randn(3, device=device)
    torch._dynamo.mark_static(x)
    for n in (4, 9):
        assert_same(run(x, n), function(x, n))


def test_pytorch_keeps_what_ingot_lacks(device, engines, kept):
    def function(x):
        return torch.lgamma((x @ x.T).abs() + 1).tanh() + x.sum()

    x = torch.randn(5, 7, device=device)
    assert_same(compiled(function)(x), function(x))
    assert (kept(), len(engines)) == (["aten.lgamma.default"], 2)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 3e-3), (torch.bfloat16, 3e-2)])
def test_narrow_models(device, dtype, tolerance, engines, kept):
    class Layer(nn.Linear):
        def forward(self, x):
            heads = super().forward(x).unflatten(2, (2, 32)).transpose(1, 2)
            return (
                attention(heads),
                attention(heads, is_causal=True),
                attention(heads, attn_mask=x[0, :, :24]),
            )

    model, x = Layer(64, 64).to(device, dtype), torch.randn(2, 24, 64).to(device, dtype)
    expected = [y.to(dtype) for y in copy.deepcopy(model).float()(x.float())]
    assert_same(compiled(model)(x), expected, tolerance)
    assert (kept(), [engine.info().precision[-2:] for engine in engines]) == ([], ["16"])


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 2e-3), (torch.bfloat16, 2e-2)])
@pytest.mark.parametrize("depth", [96, 77])
@pytest.mark.parametrize("dynamic", [False, True])
def test_narrow_weights_are_read_at_any_number_of_rows(device, dtype, tolerance, depth, dynamic):
    model = nn.Linear(depth, 50).to(device, dtype)
    run = compiled(model, dynamic=dynamic)
    for rows in 3, 40:
        x = torch.randn(rows, depth).to(device, dtype)
        assert_same(run(x), copy.deepcopy(model).float()(x.float()).to(dtype), tolerance)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 2e-3), (torch.bfloat16, 2e-2)])
@pytest.mark.parametrize("channels", [1, 77, 96])
@pytest.mark.parametrize("geometry", [{}, {"stride": 2}, {"padding": 1}])
def test_so_are_narrow_pointwise_filters(device, dtype, tolerance, channels, geometry):
    model = nn.Conv2d(channels, 70, 1, **geometry).to(device, dtype)
    x = torch.randn(2, channels, 9, 11).to(device, dtype)
    assert_same(compiled(model)(x), copy.deepcopy(model).float()(x.float()).to(dtype), tolerance)


def test_autocast_and_the_precision_option(device, engines):
    model, x = network().to(device), torch.randn(2, 3, 32, 32, device=device)
    assert_same(compiled(model, options={"precision": "fp16"})(x), model(x), 3e-3)
    with torch.autocast(device, torch.bfloat16):
        assert_same(compiled(model)(x), model(x), 3e-2)
    assert [engine.info().precision for engine in engines] == ["fp16", "bf16"]


def test_layouts_views_and_writes_are_as_in_pytorch(device):
    def function(x, state):
        state += x.mean()
        y = F.max_pool2d(x, 2)
        return y, y[:, 1], x[0]

    x = torch.randn(2, 3, 8, 8, device=device).to(memory_format=torch.channels_last)
    state, expected_state = torch.ones(2, 3, device=device)
    actual, expected = compiled(function)(x, state), function(x, expected_state)
    assert_same([actual, state], [expected, expected_state])
    assert [y.stride() for y in actual] == [y.stride() for y in expected]
    assert actual[1].data_ptr() == actual[0][:, 1].data_ptr()
    assert actual[2].data_ptr() == x.data_ptr()


@pytest.mark.parametrize("freezing", [False, True])
def test_each_module_runs_with_its_own_weights(device, engines, freezing):
    x, options = torch.randn(2, 3, 16, 16, device=device), {"freezing": freezing}
    models = [network().to(device) for _ in range(2)]
    for model in models * 2:
        assert_same(compiled(model, options=options)(x), model(x))
    assert len(engines) == (2 if freezing else 1)
    del models, model
    for _ in range(3):
        gc.collect()
        model = network().to(device)
        assert_same(compiled(model, options=options)(x), model(x))


def replace_data(weight):
    weight.data = torch.rand_like(weight)


WRITES = {
    "in place": lambda weight: weight.mul_(1.5),
    "through data, as a LoRA is merged": lambda weight: weight.data.add_(0.25),
    "other memory, as a LoRA is swapped": replace_data,
}


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize("write", WRITES)
def test_it_follows_every_weight_without_a_build(device, engines, write, mode):
    with mode():
        model, x = network().to(device), torch.randn(2, 3, 16, 16, device=device)
        run = compiled(model)
        run(x)
        for weight in *model.parameters(), model[1].running_mean, model[1].running_var:
            WRITES[write](weight)
            assert_same(run(x), model(x))
        model.load_state_dict(network().state_dict())
        assert_same(run(x), model(x))
    assert len(engines) == 1


@pytest.mark.parametrize("promise", ["option", "PyTorch's setting", None])
def test_only_frozen_weights_are_copied_into_the_engine(device, engines, promise):
    model, x = nn.Linear(256, 256).to(device), torch.randn(2, 256, device=device)
    with torch._inductor.config.patch(freezing=promise == "PyTorch's setting"):
        assert_same(compiled(model, options={"freezing": True} if promise == "option" else {})(x), model(x))
    assert (engines[0].memory().weights >= model.weight.nbytes) == (promise is not None)


def test_frozen_graphs_of_one_module_hold_its_weights_once(device, engines):
    model = nn.Sequential(nn.Linear(512, 512), nn.ReLU(), nn.Linear(512, 512)).to(device)
    gc.collect()
    function, before = compiled(model, options={"freezing": True}), ingot.memory_usage(device).weights
    for shape in (1, 512), (7, 512), (2, 3, 512):
        x = torch.randn(shape, device=device)
        assert_same(function(x), model(x))
    assert len(engines) == 3 and ingot.memory_usage(device).weights - before < 2.2 * model[0].weight.nbytes


def test_tensors_with_gaps(device):
    def function(x, y):
        return x.exp() + y + torch.lgamma(x)[:, :1]

    x, y = torch.rand(4, 12, device=device)[:, ::2] + 1, torch.randn(6, device=device).expand(4, 6)
    assert_same(compiled(function)(x, y), function(x, y))


def test_inference_mode(device):
    with torch.inference_mode():
        model, x = network().to(device), torch.randn(2, 3, 16, 16, device=device)
        assert_same(compiled(model)(x), model(x))


def test_it_runs_with_gradients_on_but_does_not_train(engines):
    model, x = network(), torch.randn(2, 3, 16, 16)
    with torch.enable_grad():
        y = compiled(model)(x)
        assert_same(y, model(x))
        with pytest.raises(ingot.Error, match="computes no gradients"):
            y.sum().backward()
    assert [len(engine.outputs) for engine in engines] == [1]


@pytest.mark.parametrize("index", [-1, 5])
@pytest.mark.parametrize(
    "look_up",
    [lambda x, i: F.embedding(i, x), lambda x, i: x.index_select(0, i), lambda x, i: x[:, 0].gather(0, i)],
)
def test_an_index_that_pytorch_refuses_is_an_error(look_up, index):
    with pytest.raises(ingot.Error, match=f"{index}"):
        compiled(look_up)(torch.randn(5, 4), torch.tensor([0, index]))


def test_wrong_options():
    with pytest.raises(Exception, match="'device' is not an option within torch"):
        compiled(torch.relu, options={"device": "cpu"})(torch.ones(2))


def test_a_transformer_with_a_mask(device, engines, kept):
    transformers = pytest.importorskip("transformers")
    config = transformers.BertConfig(
        vocab_size=50, hidden_size=64, num_hidden_layers=2, num_attention_heads=2, intermediate_size=96
    )
    model = transformers.BertModel(config).eval().to(device)
    run = compiled(model, dynamic=True)
    for batch, length in [(2, 16), (3, 37)]:
        tokens = torch.randint(0, 50, (batch, length), device=device)
        mask = (torch.arange(length) < length - torch.arange(batch)[:, None]).long().to(device)
        assert_same(run(tokens, mask).to_tuple(), model(tokens, mask).to_tuple())
    assert (kept(), len(engines)) == ([], 1)


@pytest.mark.parametrize("factor", [2, 1.5])
@pytest.mark.parametrize("mode", ["nearest", "bilinear"])
def test_sizes_that_pytorch_works_out_in_floats(device, mode, factor):
    def enlarge(x):
        once = F.interpolate(x.relu(), scale_factor=factor, mode=mode)
        return F.interpolate(once + 1, scale_factor=factor, mode=mode).tanh()

    run = compiled(enlarge)
    for height, width in [(8, 8), (11, 6), (5, 13)]:
        x = torch.randn(1, 3, height, width, device=device)
        assert_same(run(x), enlarge(x))


@pytest.mark.gpu
@pytest.mark.skipif(ingot.gpu_count() == 0, reason="there is no GPU")
def test_it_runs_on_the_current_stream_and_in_a_cuda_graph():
    model, x = network().cuda(), torch.zeros(2, 3, 32, 32, device="cuda")
    run, values = compiled(model), torch.randn_like(x)
    run(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        x.copy_(values)
        assert_same(run(x), model(values))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = run(x)
    x.neg_()
    graph.replay()
    assert_same(y, model(-values))


@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("kind", ["bool", "float", "rows", "everything"])
def test_masked_attention_stays_one_step_where_pytorch_would_spell_it_out(device, engines, kind, dynamic):
    def masked(x, mask):
        heads = x.transpose(1, 2)
        return attention(heads, attn_mask=mask, scale=0.3).transpose(1, 2).flatten(2) + 1

    # A GPU's kernel for attention takes 16 bits.
    dtype, tolerance = (torch.float32, 2e-5) if device == "cpu" else (torch.float16, 3e-3)
    x = torch.randn(2, 20, 3, 32, dtype=dtype, device=device)
    mask = {
        "bool": (torch.rand(2, 1, 20, 20) > 0.4).index_fill(2, torch.tensor([3]), False),
        "float": torch.randn(20, 20, dtype=dtype),
        "rows": (torch.rand(2, 1, 20, 1) > 0.3).expand(2, 1, 20, 20),
        "everything": torch.ones(1, 1, 1, 20, dtype=torch.bool),
    }[kind].to(device)
    torch._dynamo.mark_static(x, 3)  # And a head of a fixed size.
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        assert_same(compiled(masked, dynamic=dynamic)(x, mask), masked(x, mask), tolerance)
    (engine,) = engines
    assert sum("attention" in step.name for step in engine.info().plans[0].steps) == 1


@pytest.mark.parametrize("affine", [False, True])
@pytest.mark.parametrize("bias", [False, True])
@pytest.mark.parametrize("axes", [1, 2])
def test_a_frozen_norm_is_folded_into_its_convolution(device, engines, axes, bias, affine):
    conv, norm = (nn.Conv1d, nn.BatchNorm1d) if axes == 1 else (nn.Conv2d, nn.BatchNorm2d)
    model = nn.Sequential(conv(8, 16, 3, groups=2, bias=bias), norm(16, affine=affine))
    for statistic in *model[1].parameters(), model[1].running_mean, model[1].running_var:
        statistic.uniform_(0.5, 2)
    model, x = model.eval().to(device), torch.randn(2, 8, *[9] * axes, device=device)
    assert_same(compiled(model, options={"freezing": True})(x), model(x))
    assert not any("mul" in step.name.split() for step in engines[0].info().plans[0].steps)
    assert_same(compiled(model)(x), model(x))


def test_a_mask_that_is_broadcast_along_the_keys(device):
    x, mask = torch.randn(2, 3, 20, 32, device=device), torch.randn(2, 1, 20, 1, device=device)
    # PyTorch's own kernel for a GPU refuses such a mask.
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        assert_same(compiled(attention)(x, attn_mask=mask), attention(x, attn_mask=mask))


def small_model(name):
    """With its arguments."""
    transformers, diffusers = map(pytest.importorskip, ("transformers", "diffusers"))
    text = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "num_attention_heads": 4}
    tokens, picture = torch.randint(3, 50, (2, 7)), torch.randn(2, 4, 16, 16)
    levels = {"block_out_channels": (32, 32), "layers_per_block": 1}
    if name == "llama":
        config = transformers.LlamaConfig(**text, num_key_value_heads=2, vocab_size=50)
        return transformers.LlamaForCausalLM(config), {"input_ids": tokens, "use_cache": False}
    if name == "whisper":
        sizes = {"d_model": 48, "encoder_layers": 1, "decoder_layers": 1, "max_source_positions": 10}
        inputs = {"input_features": torch.randn(2, 80, 20), "decoder_input_ids": tokens, "use_cache": False}
        return transformers.WhisperModel(transformers.WhisperConfig(**sizes)), inputs
    if name == "vit":
        config = transformers.ViTConfig(**text, image_size=16, patch_size=4, num_channels=4)
        return transformers.ViTModel(config), {"pixel_values": picture}
    if name == "unet":
        down, up = ("CrossAttnDownBlock2D", "DownBlock2D"), ("UpBlock2D", "CrossAttnUpBlock2D")
        model = diffusers.UNet2DConditionModel(
            **levels, down_block_types=down, up_block_types=up, cross_attention_dim=8
        )
        return model, {
            "sample": picture,
            "timestep": torch.tensor(9),
            "encoder_hidden_states": torch.randn(2, 5, 8),
        }
    if name == "vae":
        blocks = {"down_block_types": ["DownEncoderBlock2D"] * 2, "up_block_types": ["UpDecoderBlock2D"] * 2}
        return diffusers.AutoencoderKL(4, 4, **levels, **blocks), {"sample": picture}
    sizes = {"num_layers": 1, "num_single_layers": 1, "attention_head_dim": 16, "num_attention_heads": 2}
    widths = {
        "in_channels": 8,
        "joint_attention_dim": 8,
        "pooled_projection_dim": 8,
        "axes_dims_rope": (4, 4, 8),
    }
    shapes = {"hidden_states": (2, 9, 8), "encoder_hidden_states": (2, 5, 8), "pooled_projections": (2, 8)}
    shapes |= {"timestep": (2,), "img_ids": (9, 3), "txt_ids": (5, 3)}
    return diffusers.FluxTransformer2DModel(**sizes, **widths), {
        key: torch.rand(shapes[key]) for key in shapes
    }


@pytest.mark.parametrize("name", ["llama", "whisper", "vit", "unet", "vae", "flux"])
def test_whole_models_leave_nothing_to_pytorch(device, name, engines, kept):
    model, arguments = small_model(name)
    model.eval().to(device)
    arguments = {
        key: value.to(device) if torch.is_tensor(value) else value for key, value in arguments.items()
    }
    assert_same(compiled(model, fullgraph=True)(**arguments)[0], model(**arguments)[0], 2e-4)
    assert (kept(), len(engines)) == ([], 1)
