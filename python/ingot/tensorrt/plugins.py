"""The registry of plugins."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any

from ingot import _tensorrt
from ingot.tensorrt.enums import TensorRTPhase
from ingot.tensorrt.generation import MAJOR, removed_in
from ingot.tensorrt.plugin_adapters import CreatorAdapter, adapt
from ingot.tensorrt.plugin_types import (
    IPluginCreator,
    IPluginCreatorInterface,
    IPluginV2,
    IPluginV3,
    PluginField,
    PluginFieldCollection,
)

# By type, version and namespace. The library only borrows them.
_python_creators: dict[tuple[str, ...], CreatorAdapter] = {}


class _CompiledPlugin(IPluginV2):
    """What a creator that was written in C++ makes, whatever its kind there."""

    def __init__(self, native: _tensorrt.Plugin, name: list[str]) -> None:
        self.native = native
        self.plugin_type, self.plugin_version, self.plugin_namespace = name
        self.num_outputs = native.output_count()


class _CompiledCreator(IPluginCreator):
    def __init__(self, native: _tensorrt.Creator) -> None:
        self._native = native
        self.name, self.plugin_version, self.plugin_namespace = native.name()
        self.field_names = PluginFieldCollection(
            PluginField._from_parts(*parts) for parts in native.field_names()
        )

    def create_plugin(
        self, name: str, field_collection: Sequence[PluginField], phase: TensorRTPhase = TensorRTPhase.BUILD
    ) -> IPluginV2:
        return _CompiledPlugin(
            self._native.create([field._parts() for field in field_collection or ()]), self._native.name()
        )


def native_plugin(plugin: IPluginV2 | IPluginV3) -> _tensorrt.Plugin:
    return plugin.native if isinstance(plugin, _CompiledPlugin) else _tensorrt.python_plugin(adapt(plugin))


def _creator_of(native: _tensorrt.Creator) -> Any:
    adapter = _python_creators.get(tuple(native.name()))
    return _CompiledCreator(native) if adapter is None else adapter.creator


# By key: the resource that all share, and how many hold it.
_resources: dict[str, tuple[Any, int]] = {}


@removed_in(11, "get_plugin_creator", "plugin_creator_list")
class IPluginRegistry:
    __slots__ = ()
    parent_search_enabled = True

    @property
    def all_creators(self) -> list[Any]:
        return [_creator_of(creator) for creator in _tensorrt.all_creators()]

    plugin_creator_list = all_creators_recursive = all_creators

    def get_creator(self, name: str, version: str, namespace: str = "") -> Any:
        found = [
            creator for creator in _tensorrt.all_creators() if creator.name() == [name, version, namespace]
        ]
        return _creator_of(found[0]) if found else None

    def get_plugin_creator(self, type: str, version: str, plugin_namespace: str = "") -> Any:
        return self.get_creator(type, version, plugin_namespace)

    def register_creator(self, creator: IPluginCreatorInterface, plugin_namespace: str = "") -> bool:
        adapter = CreatorAdapter(creator, plugin_namespace)
        is_new = _tensorrt.register_creator(adapter)
        if is_new:
            _python_creators[adapter.name] = adapter
        return is_new

    def deregister_creator(self, creator: IPluginCreatorInterface) -> bool:
        if isinstance(creator, _CompiledCreator):
            return _tensorrt.deregister_creator(creator._native)
        # Its adapter stays in _python_creators, since a build may still hold it.
        own = [native for native in _tensorrt.all_creators() if _creator_of(native) is creator]
        return all(map(_tensorrt.deregister_creator, own)) and bool(own)

    def deregister_library(self, handle: int) -> None:
        _tensorrt.deregister_library(handle)

    def acquire_plugin_resource(self, key: str, resource: Any) -> Any:
        shared, users = _resources.get(key) or (resource.clone(), 0)
        _resources[key] = shared, users + 1
        return shared

    def release_plugin_resource(self, key: str) -> int:
        if key not in _resources:
            return -1
        shared, users = _resources.pop(key)
        if users > 1:
            _resources[key] = shared, users - 1
        else:
            shared.release()
        return 0

    def load_library(self, plugin_path: str | os.PathLike[str]) -> int:
        return _tensorrt.load_plugin_library(os.fspath(plugin_path), MAJOR)


def get_plugin_registry() -> IPluginRegistry:
    return IPluginRegistry()


def init_libnvinfer_plugins(logger: object, namespace: str) -> bool:
    """The plugins of TensorRT's that Ingot has are always there."""
    return True


def get_builder_plugin_registry(capability: object) -> IPluginRegistry:
    return IPluginRegistry()
