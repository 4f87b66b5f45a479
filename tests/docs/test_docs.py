"""The docs' blocks run as they are written, among small stand-ins for the files and variables that they name.

A block needs no markup. One that names something new needs it added here.
"""

import importlib.util
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import networks
import numpy as np
import onnx
import pytest
import surface
from decoding import chat_model
from doc_blocks import FENCE, PAGES, ROOT, blocks, mentioned_commands
from onnx_graph import Graph
from PIL import Image

import ingot

# ---- The reader's files


def picture_model(name="input", channels=3, output="output", version=0):
    g = Graph("picture_model")
    x = g.Relu(g.conv(g.inp(name, ["batch", channels, "height", "width"]), channels, 16, stride=4))
    features = g.Flatten(g.GlobalAveragePool(x))
    g.inits.append(onnx.numpy_helper.from_array(networks.normal(16, 10, seed=version), "fc.weight"))
    g.out(g.MatMul(features, "fc.weight"), output, ["batch", 10])
    return g.model()


def voice_model():
    g = Graph("voice_model")
    after = g.Tanh(g.Add(g.inp("state", [2, "batch", 8]), g.inp("input", ["batch", 8])))
    g.out(g.ReduceMax(after, axes=[0, 2], keepdims=0), "output", ["batch"])
    g.out(after, "stateN", [2, "batch", 8])
    return g.model()


def write_files(folder, page):
    models = {
        "model": networks.with_foreign_node() if page == "partition.md" else picture_model(),
        "vad": voice_model(),
        "retrained": picture_model(version=1),
        "detector": picture_model("images", output="boxes"),
        "text_line": picture_model(channels=1),
    }
    for name, model in models.items():
        onnx.save(model, folder / f"{name}.onnx")
    ingot.build(picture_model(), device="cpu").save(folder / "model.engine")
    chat_model(folder / "smollm2")
    for name in "pictures", "some", ".local/bin":
        (folder / name).mkdir(parents=True)
    for seed, name in enumerate(["cat.jpg", "pictures/a.jpg", "pictures/b.png"]):
        Image.fromarray(np.random.default_rng(seed).integers(0, 256, (48, 64, 3), np.uint8)).save(
            folder / name
        )
    (folder / "labels.txt").write_text("".join(f"class {number}\n" for number in range(10)))
    for name in "script.py", "some/module.py":
        (folder / name).write_text("import tensorrt\nassert tensorrt.__name__ == 'ingot.tensorrt'\n")


@pytest.fixture
def run(block, build_folder, tmp_path, cache):
    """Runs a program in a folder with the reader's files, which is their home too."""
    write_files(tmp_path, block.page)
    (tmp_path / "build").symlink_to(build_folder)
    programs = [
        tmp_path / ".local" / "bin",
        build_folder / "bin",
        Path(sys.executable).parent,
        os.environ["PATH"],
    ]
    modules = [ROOT / "examples", *filter(None, [os.environ.get("PYTHONPATH")])]
    variables = {
        "HOME": str(tmp_path),
        "PATH": ":".join(map(str, programs)),
        "PYTHONPATH": ":".join(map(str, modules)),
    }

    def run(*command, device="cpu"):
        hidden = {"CUDA_VISIBLE_DEVICES": ""} if device == "cpu" else {}
        environment = os.environ | variables | hidden
        result = subprocess.run(
            command, cwd=tmp_path, env=environment, input="", capture_output=True, text=True
        )
        assert result.returncode == 0, result.stdout + result.stderr
        return result

    return run


# ---- Shell

# What installs or downloads is for tests/install, and the project's scripts have their flags checked below.
# A server would never end.
NOT_RUN = re.compile(
    r"sudo |pip |optimum-cli |git |scripts/|\.venv/bin/python -m bench|cmake --(preset|build)|ctest "
    r"|ingot serve (?!.*--no-start)"
)


def runnable(command):
    return not NOT_RUN.match(command) and (
        "polygraphy" not in command or importlib.util.find_spec("polygraphy")
    )


@pytest.mark.parametrize("block", [b for b in blocks("sh") if any(map(runnable, b.commands()))], ids=str)
def test_shell(block, run, device, build_folder):
    if "cmake --install" in block.text and not (build_folder / "cmake_install.cmake").exists():
        pytest.skip("the binaries have been moved out of their build folder")
    # Each would otherwise time its engine for three seconds.
    commands = [re.sub(r"^trtexec ", "trtexec --duration=0 ", line) for line in block.commands()]
    run("bash", "-euxc", "\n".join(filter(runnable, commands)), device=device)


@pytest.mark.parametrize("command", mentioned_commands(r"ingot \w+ .*-"))
def test_the_flags_of_a_command_exist(command, build_folder):
    known = surface.flags_in(surface.help_of(build_folder / "bin" / "ingot", command.split()[1]))
    assert set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", command)) <= set(known)


@pytest.mark.parametrize("command", mentioned_commands(r"scripts/[a-z_]+( |$)"))
def test_the_flags_of_a_script_exist(command):
    text = (ROOT / command.split()[0]).read_text()
    assert [flag for flag in re.findall(r"--[\w-]+", command) if not re.search(rf"{flag}[)|]", text)] == []


@pytest.mark.parametrize("command", mentioned_commands(r"(-m bench\.|examples/\w+\.py)"))
def test_a_benchmark_takes_its_arguments(command):
    # A capital letter stands for a value, and of `[--device cpu|cuda]` the first is tried.
    script, *arguments = shlex.split(re.sub(r"^-m |[\[\]]|\|\w+", "", command))
    if script.startswith("bench."):
        path = Path(*script.split("."))
        script = path / "__main__.py" if (ROOT / path).is_dir() else path.with_suffix(".py")
    assert (ROOT / script).exists()
    if arguments:
        values = [{"S": "qdq"}.get(word, "2") if re.fullmatch("[A-Z]", word) else word for word in arguments]
        parse_only = [sys.executable, Path(__file__).parent / "parse_only.py", script, *values]
        result = subprocess.run(parse_only, cwd=ROOT, capture_output=True, text=True)
        assert result.stdout.endswith("parsed\n"), result.stderr


# ---- Python

EVERYWHERE = """
import numpy as np
import ingot
x = picture = np.ones((1, 3, 32, 32), np.float32)
engine, feeds = ingot.load("model.onnx"), [x]
"""

# What a page's blocks take for granted, beside that; and what then shows that they worked.
GIVEN = {
    "networks-and-operators.md": ("weights = np.ones((784, 128), np.float32)", "assert engine.outputs"),
    "state.md": ("chunks = np.ones((3, 1, 8), np.float32)", "assert speech.shape == (1,)"),
    "refit.md": ("weights = np.ones((16, 10), np.float32)", ""),
    "onnxruntime.md": (
        "",
        "assert 'Ingot' in session.get_providers()[0] and session.run(None, {'input': x})",
    ),
    "partition.md": (
        """
import onnxruntime
x = np.ones((8, 16), np.float32)
def run_it_yourself(part, inputs):
    results = onnxruntime.InferenceSession(part.model()).run(part.outputs, inputs)
    return dict(zip(part.outputs, results))
""",
        "assert values['y'].shape == (8, 4)",
    ),
    "pytorch.md": (
        "import torch\nmodel, x, y = torch.nn.Conv2d(3, 8, 3), torch.ones(1, 3, 8, 8).half().cuda(), None",
        "assert y.shape == (1, 8, 6, 6) if y is not None else engine.outputs[0].shape == (2, 4)",
    ),
    "tensorflow.md": (
        """
import os
os.environ["NO_GCE_CHECK"] = "true"
import keras
layers = [keras.Input((3, 32, 32)), keras.layers.Conv2D(8, 3, activation="relu"), keras.layers.Dense(4)]
keras.Sequential(layers).export("model")
""",
        "assert function(x)",
    ),
    "ray.md": (
        """
import local_ray
local_ray.confine()
import ray
from ray import serve
ray.init("local", num_cpus=8, runtime_env=local_ray.runtime_env(), **local_ray.HEAD)
serve.start(http_options={"host": "127.0.0.1"})
picture = x[0]
dataset = ray.data.from_items([{"input": picture}] * 4)
""",
        "assert len(scored.take_all()) == 4 and outputs['output'].shape == (10,)\nserve.shutdown()",
    ),
}
ON_THE_GPU = "import torch\nx_on_gpu, stream = torch.from_numpy(x).cuda(), torch.cuda.current_stream()"
FRAMEWORKS = {"pytorch.md": "torch", "tensorflow.md": "tensorflow", "ray.md": "ray"}


def for_the_cpu(code):
    return re.sub(r'(num_gpus"?[=:] ?)1', r"\g<1>0", code.replace('"cuda"', '"cpu"').replace(".cuda()", ""))


def python_case(block):
    marks = [pytest.mark.full] if block.page in FRAMEWORKS else []
    return pytest.param(block, marks=marks, id=str(block))


@pytest.mark.parametrize("block", [python_case(block) for block in blocks("python")])
def test_python(block, run, device):
    compile(block.text, str(block), "exec")
    needs_gpu = "_on_gpu" in block.text
    framework = "torch" if needs_gpu else FRAMEWORKS.get(block.page)
    if needs_gpu and device == "cpu":
        pytest.skip("it is for tensors on a GPU")
    if framework and importlib.util.find_spec(framework) is None:
        pytest.skip(f"{framework} is not installed")
    if block.page == "onnxruntime.md":
        try:
            ingot.onnxruntime.library_path()
        except ingot.Error:
            pytest.skip("the provider was not built")

    before, after = GIVEN.get(block.page, ("", ""))
    if block.page == "partition.md":
        start = "import numpy as np\nimport ingot"
    else:
        start = EVERYWHERE + (ON_THE_GPU if needs_gpu else "")
    code = "\n".join([start, before, block.text, after])
    # Ray's block asks for six GPUs.
    is_as_written = device == "cuda" and framework != "ray"
    run(sys.executable, "-c", code if is_as_written else for_the_cpu(code), device=device)


# ---- C and C++. On the CPU, the host's memory is the device's.

PROGRAM = """
#include <stdio.h>
#include <ingot/{header}>
{includes}
static float pixels[3 * 640 * 640], device_images[3 * 640 * 640], device_boxes[10];
static void* stream;
int main(void) {{
{statements}
}}
"""


@pytest.mark.parametrize("block", blocks("c", "cpp"), ids=str)
def test_c_and_cpp(block, run, build_folder, tmp_path):
    is_c = block.language == "c"
    compiler = [*(["cc", "-std=c99"] if is_c else ["c++", "-std=c++17"]), f"-I{ROOT}/include"]
    source = tmp_path / f"block.{block.language}"
    if re.search(r"^(class|struct) ", block.text, re.MULTILINE):  # Definitions, and not statements.
        source.write_text(f"#include <ingot/ingot.h>\n{block.text}")
        run(*compiler, "-fsyntax-only", source)
        return
    includes = "".join(re.findall(r"^#include.*\n", block.text, re.MULTILINE))
    statements = re.sub(r"^#include.*\n", "", block.text, flags=re.MULTILINE)
    source.write_text(
        PROGRAM.format(header="c_api.h" if is_c else "ingot.h", includes=includes, statements=statements)
    )
    run(*compiler, source, f"-L{build_folder}/lib", f"-Wl,-rpath,{build_folder}/lib", "-lingot")
    assert run(tmp_path / "a.out").stderr == ""


# ---- The IR


@pytest.mark.parametrize("name", ["import", "fuse-elementwise", "fuse-epilogues", "assign-precision"])
def test_the_ir_is_what_the_compiler_prints(name, cli, tmp_path, nvrtc):
    g = Graph("example")
    g.inits.append(onnx.numpy_helper.from_array(g.rand(64, 64, 3, 3), "filters"))
    g.outs(g.Relu(g.Conv(g.inp("x", ["n", 64, 56, 56]), "filters", g.rand(64), pads=[1] * 4)))
    onnx.save(g.model(), tmp_path / "model.onnx")
    options = ["--device", "sm_90", "--precision", "fp16"]
    printed = cli.finish("build", "model.onnx", *options, env=os.environ | {"INGOT_DUMP_IR": name}).stderr
    (block,) = blocks(f"ir {name}")
    assert set(block.text.splitlines()) <= set(printed.splitlines())


# ---- Links


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"`[^`]*`", "", FENCE.sub("", page.read_text()))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), f"{path}#{anchor}"
