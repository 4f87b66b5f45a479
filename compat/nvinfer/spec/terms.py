"""The terms in which the tables describe TensorRT's interface."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Enum:
    """Members are numbered from 0, as in generation 10. `A=B` is an alias, and `A=100` a jump."""

    name: str
    members: str
    # Python's generation 11 lacks these, since programs test for them. C++ has all in every generation.
    until_10: str = ""
    python_name: str = ""
    namespace: str = "nvinfer1"


@dataclass(frozen=True)
class Type:
    cpp: str
    python: str
    descriptor: str = ""  # Of ingot.tensorrt.layer, with {} for the key.


def enum(name: str) -> Type:
    return Type(name, f"enums.{name}", f"whole(enums.{name}, {{}})")


BOOL = Type("bool", "bool", "whole(bool, {})")
INT = Type("std::int32_t", "int", "whole(int, {})")
INT64 = Type("std::int64_t", "int", "whole(int, {})")
SIZE = Type("DimensionSize", "int", "whole(int, {})")
AXES = Type("std::uint32_t", "int", "whole(int, {})")
FLOAT = Type("float", "float", "real({})")
DOUBLE = Type("double", "float", "real({})")
BYTES = Type("std::size_t", "int")
STREAM = Type("cudaStream_t", "int")
TEXT = Type("char const*", "str", "text({})")
DIMS = Type("Dims", "Sizes", "sizes({})")
DIMS_HW = Type("DimsHW", "Sizes", "sizes({})")
PERMUTATION = Type("Permutation", "Sizes", "sizes({})")
DATA_TYPE = enum("DataType")
WEIGHTS = Type("Weights", "WeightsLike", "Role({})")
# As a setting, its key is the index of an input.
TENSOR = Type("ITensor&", "ITensor", "Operand({})")
OPTIONAL_TENSOR = Type("ITensor*", "ITensor | None", "Operand({})")
TENSORS = Type("ITensor* const*", "Sequence[ITensor]")


@dataclass(frozen=True)
class Setting:
    """`cpp` follows `get` and `set`. `python` may be several names. Either may be empty."""

    cpp: str
    python: str
    type: Type
    key: str | int  # As the library in core/ knows it.
    is_read_only: bool = False


@dataclass(frozen=True)
class Argument:
    name: str
    type: Type = TENSOR
    key: str = ""  # The setting or the weights that it gives, if that has another name.
    is_optional: bool = False


class Maker:
    """A method of the network that adds a layer. A bare name among the arguments is a tensor."""

    def __init__(self, cpp: str, python: str, *arguments: str | Argument) -> None:
        self.cpp, self.python = cpp, python
        self.arguments = [Argument(given) if isinstance(given, str) else given for given in arguments]


class Layer:
    """`base` is a class that each face writes by hand, for what a table cannot say."""

    def __init__(self, name: str, layer_type: str, *members: Setting | Maker, base: str = "ILayer") -> None:
        self.name, self.layer_type, self.base = name, layer_type, base
        self.settings = [member for member in members if isinstance(member, Setting)]
        self.makers = [member for member in members if isinstance(member, Maker)]


@dataclass(frozen=True)
class Hint:
    """A setting that cannot change a result, and has no effect in Ingot. Changing it logs a warning.

    `default` is written as in Python. An enum's is the name of a member.
    """

    cpp: str
    python: str
    type: Type
    default: str
