"""The headers that follow from the tables."""

from __future__ import annotations

from enums import ENUMS
from hints import HINTS
from layers import LAYERS
from terms import (
    DIMS,
    OPTIONAL_TENSOR,
    STREAM,
    TENSOR,
    TENSORS,
    TEXT,
    WEIGHTS,
    Argument,
    Enum,
    Hint,
    Layer,
    Setting,
)

PUBLIC_BASES = ("ILayer", "ILoopBoundaryLayer", "IIfConditionalBoundaryLayer")


def header(includes: list[str], *parts: str) -> str:
    return "\n\n".join(["#pragma once", "\n".join(f"#include {name}" for name in includes), *parts]) + "\n"


def within(namespace: str, parts: list[str]) -> str:
    return "\n\n".join([f"namespace {namespace} {{", *parts, f"}}  // namespace {namespace}"])


def enumerator(member: str) -> str:
    name, _, value = member.partition("=")
    return f"k{name}" + (f" = {value if value.isdigit() else 'k' + value}" if value else "")


def enum_class(enum: Enum) -> str:
    members = ", ".join(map(enumerator, enum.members.split()))
    return f"enum class {enum.name} : std::int32_t {{ {members} }};"


def enum_max(enum: Enum) -> str:
    count = sum("=" not in member for member in enum.members.split())
    return f"template <> constexpr std::int32_t EnumMax<{enum.name}>() noexcept {{ return {count}; }}"


def enums_header() -> str:
    own = [enum for enum in ENUMS if enum.namespace == "nvinfer1"]
    counter = "template <class Enum> constexpr std::int32_t EnumMax() noexcept;"
    return header(
        ["<cstdint>"],
        within("nvinfer1", [*map(enum_class, own), counter, "\n".join(map(enum_max, own))]),
        within("nvonnxparser", [enum_class(enum) for enum in ENUMS if enum not in own]),
    )


def accessors(setting: Setting) -> list[str]:
    name, given, key = setting.cpp, setting.type.cpp, setting.key
    if setting.type in (TENSOR, OPTIONAL_TENSOR):
        address = "&value" if setting.type == TENSOR else "value"
        result, getter, setter = "ITensor*", f"getInput({key})", f"setOperand({key}, {address})"
    elif setting.type == WEIGHTS:
        result, getter, setter = given, f'getRole("{key}")', f'setRole("{key}", value)'
    elif setting.type == TEXT:
        result, getter, setter = given, f'getText("{key}")', f'set("{key}", value)'
    else:
        result, getter, setter = given, f'get<{given}>("{key}")', f'set("{key}", value)'
    lines = [f"{result} get{name}() const noexcept {{ return {getter}; }}"]
    if not setting.is_read_only:
        lines.append(f"bool set{name}({given} value) noexcept {{ return {setter}; }}")
    return lines


def layer_class(layer: Layer) -> str:
    base = layer.base if layer.base in PUBLIC_BASES else f"facade::{layer.base}"
    members = [line for setting in layer.settings if setting.cpp for line in accessors(setting)]
    return "\n".join(
        [f"class {layer.name} : public {base} {{", "public:", f"using {base}::{layer.base};", *members, "};"]
    )


def camel_case(name: str) -> str:
    first, *others = name.split("_")
    return first + "".join(word.title() for word in others)


def maker_method(layer: Layer, name: str, arguments: list[Argument]) -> str:
    parameters, tensors, settings, roles = [], [], [], []
    for argument in arguments:
        given = camel_case(argument.name)
        parameters.append(f"{argument.type.cpp}{' const&' if argument.type == DIMS else ''} {given}")
        if argument.type == TENSORS:
            parameters.append("std::int32_t nbInputs")
        elif argument.type == TENSOR:
            tensors.append(f"&{given}")
        else:
            (roles if argument.type == WEIGHTS else settings).append(
                f'{{"{argument.key or argument.name}", {given}}}'
            )
    lists = [f"{{{', '.join(parts)}}}" for parts in (tensors, settings, roles)]
    if arguments[0].type == TENSORS:
        lists[0] = "listed(inputs, nbInputs)"
    call = f"add<{layer.name}>(LayerType::k{layer.layer_type}, {', '.join(lists)})"
    return f"{layer.name}* {name}({', '.join(parameters)}) noexcept {{ return {call}; }}"


def maker_methods(layer: Layer) -> list[str]:
    methods = []
    for maker in layer.makers:
        required = [argument for argument in maker.arguments if not argument.is_optional]
        overloads = [required] if required == maker.arguments else [required, maker.arguments]
        methods += [
            maker_method(layer, name, arguments) for name in maker.cpp.split() for arguments in overloads
        ]
    return methods


def layers_header() -> str:
    cases = [f"case LayerType::k{layer.layer_type}: return wrapAs<{layer.name}>(layer);" for layer in LAYERS]
    makers = [
        "class LayerMakers : public LayerOwner {",
        "public:",
        "using LayerOwner::LayerOwner;",
        *(method for layer in LAYERS for method in maker_methods(layer)),
        "\nprotected:",
        "ILayer* wrapByType(core::Layer& layer) const { switch (layer.type) {",
        *cases,
        "default: return wrapAs<ILayer>(layer); } }",
        "};",
    ]
    parts = [*map(layer_class, LAYERS), within("facade", ["\n".join(makers)])]
    return header(['"nvinfer1/layer_bases.h"', '"nvinfer1/layer_owner.h"'], within("nvinfer1", parts))


def default_of(hint: Hint) -> str:
    if hint.type.python.startswith("enums."):
        return f"{hint.type.cpp}::k{hint.default}"
    return "nullptr" if hint.type == STREAM or hint.default == "None" else hint.default.lower()


def hints_class(owner: str, hints: list[Hint]) -> str:
    methods, fields = [], []
    for hint in hints:
        field, given = f"hint{hint.cpp}_", hint.type.cpp
        stored, value, result = (
            ("Text", 'Text(value == nullptr ? "" : value)', f"{field}.c_str()")
            if hint.type == TEXT
            else (given, "value", field)
        )
        methods += [
            f"{given} get{hint.cpp}() const noexcept {{ return {result}; }}",
            f"bool set{hint.cpp}({given} value) noexcept {{",
            f'return keepHint("{hint.cpp}", {field}, {value}); }}',
        ]
        fields.append(f"{stored} {field}{{{'' if hint.type == TEXT else default_of(hint)}}};")
    opening = [f"class {owner}Hints : public Object {{", "public:", "using Object::Object;"]
    return "\n".join([*opening, *methods, "\nprivate:", *fields, "};"])


def hints_header() -> str:
    classes = [hints_class(owner, hints) for owner, hints in HINTS.items()]
    return header(['"nvinfer1/object.h"'], within("nvinfer1", [within("facade", classes)]))


FILES = {
    "compat/nvinfer/include/ingot/tensorrt/enums.h": enums_header,
    "compat/nvinfer/include/nvinfer1/hints.h": hints_header,
    "compat/nvinfer/include/nvinfer1/layers.h": layers_header,
}
