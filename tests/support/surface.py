"""Lists the public surface, one fact on each line. Run it to pin today's in tests/surface."""

import ast
import json
import os
import re
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import networks
import numpy as np
import onnx

ROOT = Path(__file__).parents[2]
PINS = ROOT / "tests" / "surface"
C_HEADERS = ("c_api.h", "version.h")
# ingot.tensorrt and the nvinfer1 headers have TensorRT's names, which tests/compat holds them to.
MODULES = ("ingot", "ingot.backend", "ingot.onnxruntime", "ingot.ray", "ingot.tensorflow", "ingot.torch")
DEBUGGING_VARIABLES = ("INGOT_DUMP_IR", "INGOT_CUDA_LOG")

# ---- C and C++


def parse_block(tokens):
    """A list of text and, for each pair of braces, a list of what is between them."""
    items = []
    for token in tokens:
        if token == "}":
            break
        items.append(parse_block(tokens) if token == "{" else token)
    return items


def flat(items):
    text = "".join(item if isinstance(item, str) else "{" + flat(item) + "}" for item in items)
    return " ".join(text.split()).replace("( ", "(")


def statements(block):
    """Each declaration as its text, and the body of a scope or an enum. A function's body is dropped."""
    pending = []
    for item in block:
        head = flat(pending)
        if item in ("public:", "private:"):
            yield item, None
        elif item == ";":
            yield head, None
            pending = []
        elif isinstance(item, list) and re.match(
            r'(typedef )?(namespace|class|struct|enum|extern "C")', head
        ):
            yield head, item
            pending = []
        elif isinstance(item, list) and re.search(r"([)}]|\bconst|\bnoexcept|\boverride)$", head):
            yield re.sub(r"\) : .*", ")", head), None
            pending = []
        else:
            pending.append(item)


def is_field(text):
    while re.search(r"<[^<>]*>", text):
        text = re.sub(r"<[^<>]*>", "", text)
    is_function = "(" in text.split(" = ")[0] and "(*" not in text
    return not is_function and not re.match(r"(using|typedef|static|struct|class) ", text)


def declarations(block, scope, is_record=False, is_public=True):
    """Fields and enumerators have their places, since programs depend on those too."""
    places = Counter()
    for text, body in statements(block):
        if text in ("public:", "private:"):
            is_public = text == "public:"
        elif not is_public or (not re.search(r"[ (]", text) and body is None) or text == "namespace api":
            continue
        elif body is None and is_record and is_field(text):
            yield f"{scope} [{places['field']}] {text}"
            places["field"] += 1
        elif body is None:
            yield f"{scope} {text}"
        elif text == 'extern "C"':
            yield from declarations(body, scope)
        else:
            name = re.sub(r"^(typedef |namespace |enum ?|class |struct )*| (final|:).*", "", text)
            inner = f"{scope}{name}::" if name else scope
            if text.startswith("enum"):
                yield from enumerators(flat(body), inner)
            else:
                is_namespace = text.startswith("namespace")
                yield from [] if is_namespace else [f"{scope} {text}"]
                yield from declarations(body, inner, not is_namespace, not text.startswith("class"))


def enumerators(text, scope):
    for place, name in enumerate(filter(None, map(str.strip, text.split(",")))):
        yield f"{scope} {name}" if "=" in name else f"{scope} {name} = {place}"


def header_surface(header):
    text = re.sub(r"//.*", "", header.read_text())
    macros = re.findall(r"^#define \w+", text, re.MULTILINE)
    text = re.sub(r"^#.*|INGOT_API ", "", text, flags=re.MULTILINE)
    block = parse_block(iter(re.split(r"([{};]|public:|private:)", text)))
    return [f"{header.name}: {line.strip()}" for line in [*macros, *declarations(block, "")]]


def native_surface(is_c):
    headers = sorted((ROOT / "include" / "ingot").glob("*.h"))
    return [
        line for header in headers if (header.name in C_HEADERS) == is_c for line in header_surface(header)
    ]


# ---- Python. It is read and not imported, so that no framework is needed.


def module_body(module):
    path = ROOT / "python" / module.replace(".", "/")
    return ast.parse((path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_text()).body


def name_of(node):
    target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", node)
    return getattr(target, "name", None) or getattr(target, "id", None) or getattr(target, "attr", "_")


def definition_of(module, name):
    for node in module_body(module):
        if isinstance(node, ast.ImportFrom) and name in [alias.name for alias in node.names]:
            return definition_of(node.module, name)
        if name_of(node) == name:
            return node
    raise LookupError(f"{module} has no {name}")


def function_surface(path, function):
    arguments = ast.unparse(function.args)
    if "_native." in arguments:  # Only the package can call it.
        return
    for argument in ast.walk(function.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    is_property = any("property" in ast.unparse(decorator) for decorator in function.decorator_list)
    yield path if is_property else f"{path}({ast.unparse(function.args)})"


def definition_surface(path, node):
    if isinstance(node, ast.FunctionDef):
        yield from function_surface(path, node)
        return
    yield path
    if not isinstance(node, ast.ClassDef):
        return
    for member in node.body:
        if not re.match(r"_(?!_\w+__$)", name := name_of(member)):
            yield from definition_surface(f"{path}.{name}", member)
    for target in ast.walk(node):
        is_set = isinstance(target, ast.Attribute) and isinstance(target.ctx, ast.Store)
        if is_set and re.fullmatch(r"self\.[a-z]\w*", ast.unparse(target)):
            yield f"{path}.{target.attr}"


def python_surface():
    lines = []
    for module in MODULES:
        for name in ast.literal_eval(definition_of(module, "__all__").value):
            lines += definition_surface(f"{module}.{name}", definition_of(module, name))
    # Its name is inside every pickle of an engine.
    lines += definition_surface("ingot.engine._unpickle", definition_of("ingot.engine", "_unpickle"))
    return list(dict.fromkeys(lines))


# ---- The command line


def help_of(program, *command):
    return subprocess.check_output([program, *command, "--help"], text=True)


def flags_in(text):
    """Those that begin a line of a help text, and not those that a description mentions."""
    starts = re.findall(r"^ {2,6}((?:-\S+, )*-\S+)", text, re.MULTILINE)
    return [flag for start in starts for flag in re.findall(r"(?:^|,) ?(--?[A-Za-z][\w-]*)", start)]


def command_surface(program):
    overview = help_of(program)
    lines = [f"ingot {flag}" for flag in flags_in(overview)]
    for command in re.findall(r"^  ([a-z]+) ", overview, re.MULTILINE):
        lines += [f"ingot {command} {flag}" for flag in flags_in(help_of(program, command))]
    actions = re.search(r"^ +ACTION +(.*)", help_of(program, "cache"), re.MULTILINE)[1]
    lines += [f"ingot cache {action}" for action in actions.split(" or ")]
    table = (ROOT / "docs" / "reference" / "cli.md").read_text().partition("## Environment")[2]
    variables = re.findall(r"`(INGOT_\w+)`", table)
    return lines + [f"${name}" for name in variables if name not in DEBUGGING_VARIABLES]


def keys_in(value, path=""):
    if isinstance(value, list):
        for item in value:
            yield from keys_in(item, f"{path}[]")
    elif isinstance(value, dict) and not path.endswith(
        (".metadata", ".shapes")
    ):  # Those have a model's names.
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from keys_in(item, f"{path}.{key}")


def json_surface(program):
    """The calls are chosen so that the optional keys appear too."""
    int8 = ["--precision", "int8", "--calibration", "rows.npy"]
    calls = [
        ["inspect", "model.onnx", *int8],
        ["inspect", "foreign.onnx"],
        ["bench", "model.onnx", "model.onnx", *int8, "--profile", "--runs", "1", "--rate", "1000"],
    ]
    lines = set()
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(networks.perceptron(64, 2), Path(folder, "model.onnx"))
        onnx.save(networks.with_foreign_node(), Path(folder, "foreign.onnx"))
        np.save(Path(folder, "rows.npy"), networks.normal(8, 64))
        environment = os.environ | {"INGOT_CACHE_DIR": folder}
        for call in calls:
            command = [program, *call, "--device", "cpu", "--json"]
            printed = subprocess.check_output(command, cwd=folder, env=environment)
            lines |= {f"ingot {call[0]} --json {key}" for key in keys_in(json.loads(printed))}
    return sorted(lines)


def surface(program):
    return {
        "c": native_surface(is_c=True),
        "cpp": native_surface(is_c=False),
        "python": python_surface(),
        "command": command_surface(program),
        "json": json_surface(program),
    }


if __name__ == "__main__":
    for part, lines in surface(ROOT / "build" / "bin" / "ingot").items():
        (PINS / f"{part}.txt").write_text("".join(f"{line}\n" for line in lines))
