"""The modules of ingot.tensorrt that follow from the tables."""

from __future__ import annotations

from enums import ENUMS
from hints import HINTS
from layers import LAYERS
from terms import TENSOR, TENSORS, WEIGHTS, Enum, Hint, Layer, Maker

LAYER_IMPORTS = """
from __future__ import annotations

from collections.abc import Sequence

from ingot.tensorrt import enums, layer_bases
from ingot.tensorrt.basics import Sizes, WeightsLike
from ingot.tensorrt.layer import ILayer, ITensor, LayerOwner, Operand, Role, real, reals, sizes, text, whole
"""


def block(opening: str, lines: list[str]) -> str:
    return "\n".join([opening, *(f"    {line}" for part in lines for line in part.split("\n"))])


def exported(names: list[str]) -> str:
    return f"__all__ = {sorted(names)}"


def enum_class(enum: Enum) -> str:
    lines, older, number = [], [], 0
    for member in enum.members.split():
        name, _, value = member.partition("=")
        if not value or value.isdigit():
            value = value or str(number)
            number = int(value) + 1
        (older if name in enum.until_10.split() else lines).append(f"{name} = {value}")
    if older:
        lines.append(block("if MAJOR <= 10:", older))
    base = "Sized" if enum.name == "DataType" else "Named"
    return block(f"class {enum.python_name or enum.name}({base}):", lines)


def enums_module() -> str:
    imports = (
        "from ingot.tensorrt.enum_bases import Named, Sized\nfrom ingot.tensorrt.generation import MAJOR"
    )
    names = [enum.python_name or enum.name for enum in ENUMS]
    return "\n\n".join([imports, exported(names), *map(enum_class, ENUMS)])


def layer_class(layer: Layer) -> str:
    lines = ["__slots__ = ()"]
    for setting in layer.settings:
        if setting.python:
            descriptor = setting.type.descriptor.format(repr(setting.key))
            lines.append(
                " = ".join([*setting.python.split(), descriptor + ".read_only()" * setting.is_read_only])
            )
    base = layer.base if layer.base == "ILayer" else f"layer_bases.{layer.base}"
    return block(f"class {layer.name}({base}):", lines)


def maker_method(layer: Layer, maker: Maker) -> str:
    parameters, tensors, roles, settings = ["self"], [], [], []
    for argument in maker.arguments:
        default = " = None" if argument.type == WEIGHTS else " | None = None" if argument.is_optional else ""
        parameters.append(f"{argument.name}: {argument.type.python}{default}")
        if argument.type in (TENSOR, TENSORS):
            tensors.append("*" * (argument.type == TENSORS) + argument.name)
        else:
            (roles if argument.type == WEIGHTS else settings).append(
                f'"{argument.key or argument.name}": {argument.name}'
            )
    name, *aliases = maker.python.split()
    lists = f"[{', '.join(tensors)}], {{{', '.join(settings)}}}, {{{', '.join(roles)}}}"
    method = block(
        f"def {name}({', '.join(parameters)}) -> {layer.name}:",
        [f"return self._add({layer.name}, enums.LayerType.{layer.layer_type}, {lists})"],
    )
    return "\n".join([method, *(f"{alias} = {name}" for alias in aliases)])


def layers_module() -> str:
    methods = [maker_method(layer, maker) for layer in LAYERS for maker in layer.makers if maker.python]
    classes = "".join(f"enums.LayerType.{layer.layer_type}: {layer.name}," for layer in LAYERS)
    return "\n\n".join(
        [
            LAYER_IMPORTS.rstrip(),
            exported([layer.name for layer in LAYERS]),
            *map(layer_class, LAYERS),
            f"CLASSES: dict[enums.LayerType, type[ILayer]] = {{{classes}}}",
            block("class LayerMakers(LayerOwner):", ["__slots__ = ()", *methods]),
        ]
    )


def hint_line(hint: Hint) -> str:
    default = f"{hint.type.python}.{hint.default}" if hint.type.python.startswith("enums.") else hint.default
    return f"{hint.python}: Hint[{hint.type.python}] = Hint({default})"


def hints_module() -> str:
    classes = [
        block(f"class {owner}Hints(Reporter):", ["__slots__ = ()", *map(hint_line, hints)])
        for owner, hints in HINTS.items()
    ]
    imports = "from ingot.tensorrt import enums\nfrom ingot.tensorrt.reporting import Hint, Reporter"
    return "\n\n".join([imports, *classes])


FILES = {
    "python/ingot/tensorrt/enums.py": enums_module,
    "python/ingot/tensorrt/hints.py": hints_module,
    "python/ingot/tensorrt/layers.py": layers_module,
}
