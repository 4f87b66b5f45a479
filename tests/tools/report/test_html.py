"""`ingot inspect --html`. The page's script is tested where Chromium is installed."""

import itertools
import json
import re
import shutil
import subprocess
from html.parser import HTMLParser

import networks
import numpy as np
import onnx
import pytest
from onnx_graph import BOOL, I64, Graph

HOSTILE = "</script><!--<script><img src=x onerror=alert(1)>\"'&amp;\u2028REPORT_AS_JSON"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text, self.report = [], "", None
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        tag, attributes = self.tags[-1] if self.tags else (None, {})
        if attributes.get("id") == "report":
            self.report = self.report or json.loads(data)
        elif tag not in ("script", "style"):
            self.text += data

    def count(self, tag, word=""):
        return sum(name == tag and word in (found.get("class") or "") for name, found in self.tags)

    def of_kind(self, kind):
        return [node for node in self.report["nodes"] if node["kind"] == kind]

    def step_of(self, name):
        return max(i for i, node in enumerate(self.report["nodes"]) if name in node["nodes"])

    def sources(self, name):
        return set(self.report["nodes"][self.step_of(name)]["sources"])


def write_page(cli, model, *options):
    if isinstance(model, onnx.ModelProto):
        onnx.save(model, cli.folder / "model.onnx")
        model = "model.onnx"
    cli("inspect", model, "--html", "page.html", *options)
    return Page((cli.folder / "page.html").read_text())


def in_browser(path):
    """The page once its script has run."""
    if not (browser := shutil.which("chromium")):
        pytest.skip("there is no Chromium")
    offline = ["--disable-background-networking", "--disable-component-update", "--no-first-run"]
    offline += ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [browser, "--headless", "--no-sandbox", f"--user-data-dir={path.parent / 'profile'}", *offline]
    command += ["--enable-logging=stderr", "--dump-dom", path.as_uri()]
    result = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
    assert "CONSOLE" not in result.stderr
    return Page(result.stdout)


def diamond(name="x"):
    """Two convolutions that write the halves of one buffer, and a third that reads both."""
    g = Graph("diamond")
    stem = g.Relu(g.conv(g.inp(name, ["n", 16, 20, 20]), 16, 32))
    left, right = (
        g.conv(stem, 32, 16, stride=2),
        g.conv(g.MaxPool(stem, kernel_shape=[2, 2], strides=[2, 2]), 32, 16),
    )
    g.out(g.conv(g.Concat(left, right, axis=1), 32, 8, k=1), "y", ["n", 8, 10, 10])
    return g.model()


def looping():
    g = Graph("looping")
    body = g.sub("body")
    body.inp("i", [], I64)
    body.out(body.Identity(body.inp("go", [], BOOL)), "go on", [], BOOL)
    body.out(body.MatMul(body.inp("v", [4, 8]), body.rand(8, 8)), "next", [4, 8])
    g.outs(g.NonZero(g.Loop(7, "", g.inp("x", [4, 8]), body=body.graph())))
    return g.model()


def test_the_graph_the_times_and_the_memory_plan(cli, device):
    page = write_page(cli, diamond(), "--device", device, "--shape", "n=3")
    report, steps = page.report, page.of_kind("step")
    (plan,) = json.loads(cli("inspect", "model.onnx", "--json", "--device", device, "--shape", "n=3").stdout)[
        "plans"
    ]
    fields = ("name", "nodes", "flops", "bytes_moved")
    assert [[step[field] for field in fields] for step in steps] == [
        [step[field] for field in fields] for step in plan["steps"]
    ]
    assert ["Conv_0", "Conv"] in report["operators"]
    assert [node["result"] for node in page.of_kind("output")] == ["f32[3, 8, 10, 10]"]
    assert page.sources("MaxPool_3") == {page.step_of("Relu_1")}
    assert page.sources("Conv_4") == {page.step_of("MaxPool_3")}
    assert page.sources("Conv_2") == {page.step_of("Relu_1")}
    last = min(i for i, node in enumerate(report["nodes"]) if "Conv_6" in node["nodes"])
    assert set(report["nodes"][last]["sources"]) == {page.step_of("Conv_2"), page.step_of("Conv_4")}

    assert ("measured" if device == "cpu" else "derived") in report["peak_method"]
    assert all(step["ms"] > 0 and step["peak_bandwidth"] > 0 for step in steps)
    assert all(
        step["peak_flops"] > 0 and step["precision"] == "fp32" for step in steps if "conv" in step["name"]
    )

    buffers, memory = report["buffers"], report["memory"]
    assert memory == plan["typical_memory"]
    arena = max(buffer["offset"] + buffer["bytes"] for buffer in buffers)
    assert 0 <= memory["activations"] + memory["scratch"] - arena < 256
    for a, b in itertools.permutations(buffers, 2):
        meet = a["first"] <= b["last"] and b["first"] <= a["last"]
        assert not (meet and a["offset"] <= b["offset"] < a["offset"] + a["bytes"])


def test_no_text_is_overprinted_and_no_heading_is_cut(cli):
    g = Graph("long")
    g.outs(g.Relu(g.inp("x", [2] * 14)))
    write_page(cli, g.model(), "--device", "cpu")
    with (cli.folder / "page.html").open("a") as page:
        page.write("""<script>
            for (const box of document.querySelectorAll("#graph .box.step")) {
              const [, shape, cost] = [...box.querySelectorAll("text")].map((text) => text.getBBox());
              if (shape.x + shape.width > cost.x) console.log("a shape overprints its time");
            }
            for (const heading of document.querySelectorAll("th.number"))
              if (heading.scrollWidth > heading.clientWidth) console.log(heading.textContent, "is cut");
        </script>""")
    assert in_browser(cli.folder / "page.html").count("g", "box step") == 1


def test_a_loop_and_a_size_from_the_given_input(cli, device):
    np.save(cli.folder / "x.npy", np.float32([[1] * 8, [0] * 8, [1] * 8, [0] * 8]))
    page = write_page(cli, looping(), "--device", device, "--input", "x.npy")
    product = page.report["nodes"][page.step_of("body/MatMul_1")]
    assert (product["calls"], product["flops"], product["depth"]) == (7, 7 * 2 * 4 * 8 * 8, 1)
    assert [node["name"] for node in page.of_kind("control")] == ["loop", "end of loop", "read sizes back"]
    assert page.of_kind("output")[0]["result"] == "i64[2, 16]"
    assert "estimate" in page.report["notes"][0]
    assert in_browser(cli.folder / "page.html").count("g", "box") == len(page.report["nodes"])


def test_an_engine_for_another_device_comes_without_times(cli, nvrtc, classifier):
    cli("build", classifier, "--device", "sm_75", "--precision", "fp16", "-o", "other.engine")
    page = write_page(cli, "other.engine")
    if page.report["device"]:
        pytest.skip("this machine has such a GPU")
    assert page.report["target"] == "sm_75" and "run" not in page.report
    assert page.of_kind("step") and not any("ms" in step for step in page.of_kind("step"))
    assert "no times, since this machine has no sm_75 GPU" in in_browser(cli.folder / "page.html").text


def test_a_model_that_refuses_made_up_inputs_comes_without_times(cli):
    g = Graph("reshape")
    g.outs(g.Neg(g.Reshape(g.inp("x", [6]), g.inp("shape", [2], I64))))
    page = write_page(cli, g.model(), "--device", "cpu")
    assert "run" not in page.report and "--input" in page.report["notes"][0]


def test_a_model_that_refuses_the_tuned_sizes_asks_for_others(cli):
    (note,) = write_page(cli, networks.with_fixed_length(), "--device", "cpu").report["notes"]
    assert "--shape" in note and "--input" not in note


def test_a_model_that_is_specialised_on_its_inputs(cli):
    g = Graph("specialised")
    g.outs(g.Neg(g.Unsqueeze(g.inp("x", [2, 3]), g.inp("axes", ["count"], I64))))
    page = write_page(cli, g.model(), "--device", "cpu")
    assert page.of_kind("output")[0]["result"] == "f32[2, 1, 3]"


def test_names_are_text_and_the_page_needs_nothing_else(cli):
    model = diamond(HOSTILE)
    for node in model.graph.node:
        node.name += HOSTILE
    (cli.folder / "<b>.onnx").write_bytes(model.SerializeToString().replace(b"Relu_1</", b"Relu\xff\xfe</"))
    page = write_page(cli, "<b>.onnx", "--device", "cpu")
    source = (cli.folder / "page.html").read_text()
    assert page.of_kind("input")[0]["name"] == HOSTILE
    assert (page.count("script"), page.count("img"), page.count("b")) == (2, 0, 0)
    assert not any({"src", "href"} & attributes.keys() for _, attributes in page.tags)
    assert re.findall(r"https?://[^\"]*", source) == ["http://www.w3.org/2000/svg"]
    assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|document\.write|eval\(", source)

    drawn = in_browser(cli.folder / "page.html")
    assert (drawn.count("script"), drawn.count("img")) == (2, 0)
    assert "<b>.onnx" in drawn.text and "Conv_0" + HOSTILE in drawn.text
    assert drawn.count("g", "box") == len(page.report["nodes"])
    assert drawn.count("path", "edge") == sum(len(node["sources"]) for node in page.report["nodes"])
    assert drawn.count("circle") == sum(step["flops"] > 0 for step in page.of_kind("step"))
    assert drawn.count("rect", "tensor") + drawn.count("rect", "scratch") == len(page.report["buffers"])


def test_wrong_calls(cli, classifier):
    assert "no/page.html" in cli.fails("inspect", classifier, "--html", "no/page.html")
    assert "would replace" in cli.fails("inspect", classifier, "--html", classifier.name)
    assert "excludes" in cli.fails("inspect", classifier, "--html", "page.html", "--json", status=2)
    assert "--html" in cli.fails("inspect", classifier, "--input", "x.npy", status=2)
    assert "absent.npy" in cli.fails("inspect", classifier, "--html", "page.html", "--input", "absent.npy")
