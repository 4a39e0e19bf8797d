"""Builds env components from specs such as `{"class": "royalegym.CrownReward", "params": {}}`.

A spec may come from an untrusted file. It can therefore name only the components of royalegym and
royalelearn, and callables in the modules that the user lists in `extra_component_modules`.
"""

import importlib
import inspect
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from royalegym import EnvFactory, MockEngine, RustEngine
from royalegym.core.component import Component, require_complete_spec
from royalegym.core.errors import is_from_user_code
from royalegym.core.file_io import PathLike
from royalelearn.envs.parameter_conversion import (
    convert_parameters,
    convert_value,
    migrate_number,
    migrate_parameters,
)
from royalelearn.validation import suggest_key

TRUSTED_PACKAGES = ("royalegym", "royalelearn")
COMPONENT_KEYS = (
    "engine", "obs_builder", "action_parser", "reward_fn", "state_mutator", "termination_cond",
    "truncation_cond",
)  # fmt: skip
_ENGINE_METADATA_KEYS = ("version", "rules_digest", "build_digest")
"""The keys of an engine's config that are not parameters of the engine's constructor."""
_PATH_PARAMETERS = ("calibration", "snapshots")


def _is_in_packages(module_name: str, packages: Sequence[str]) -> bool:
    return any(module_name == name or module_name.startswith(f"{name}.") for name in packages)


def _is_main_module(module_name: str) -> bool:
    """Detects a package's `__main__` module, whose import could run the package as a program."""
    return "__main__" in module_name.split(".")[1:]


def import_constructor(class_path: Any, extra_modules: Sequence[str] = ()) -> Any:
    """Imports and returns the component class or factory function at the dotted `class_path`.

    Raises:
        ValueError: `class_path` is outside `TRUSTED_PACKAGES` and `extra_modules`, does not exist,
            or does not create an env component.
    """
    module_name, _, name = str(class_path).strip().rpartition(".")
    if not module_name:
        raise ValueError(
            f"{class_path!r} is not a class path, such as 'royalegym.SpatialObsBuilder'."
        )
    is_allowed = _is_in_packages(module_name, (*TRUSTED_PACKAGES, *extra_modules))
    if not is_allowed or _is_main_module(module_name):
        raise ValueError(
            f"{class_path!r} is outside the packages royalegym and royalelearn, so it is not "
            f"imported. If you trust the module, add {module_name!r} to extra_component_modules, "
            "in your --config file or in load_env."
        )
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if is_from_user_code(error):
            raise
        raise ValueError(
            f"The component class {class_path!r} cannot be found: {error}. Check the module's "
            "name, and that the module is installed."
        ) from None
    if (constructor := getattr(module, name, None)) is None:
        raise ValueError(
            f"{class_path!r} cannot be found: {module_name} has no attribute {name!r}."
            f"{suggest_key(name, dir(module))}"
        )
    defining_module = getattr(constructor, "__module__", "")
    if _is_in_packages(defining_module, extra_modules) and callable(constructor):
        return constructor
    is_function = inspect.isfunction(constructor)
    cls = constructor.__annotations__.get("return") if is_function else constructor
    if not (isinstance(cls, type) and issubclass(cls, Component | RustEngine | MockEngine)):
        raise ValueError(
            f"{class_path!r} is not an env component. Give the path of an engine, observation "
            "builder, action parser, reward function, done condition or state mutator."
        )
    return constructor


def build_component(
    spec: Any, key: str, extra_modules: Sequence[str] = (), convert_types: bool = False
) -> Any:
    """Returns `spec` with every nested component spec replaced by the constructed component.

    A component spec that has a `weight` becomes the tuple (component, weight).

    Args:
        spec: A component spec, or any value that may contain component specs.
        key: The full config key of `spec`, for error messages.
        extra_modules: The user's modules from which constructors may be imported.
        convert_types: Whether to convert parameters to their annotated types, as a user's config
            requires. Use `False` for a stored spec, whose values must keep their original meaning.

    Raises:
        ValueError: A spec is malformed, or its class or one of its parameters is invalid.
    """
    build_item = partial(build_component, extra_modules=extra_modules, convert_types=convert_types)
    if isinstance(spec, list | tuple):
        return [build_item(item, f"{key}[{index}]") for index, item in enumerate(spec)]
    if not isinstance(spec, Mapping):
        return spec
    if "class" not in spec:
        return {name: build_item(item, f"{key}.{name}") for name, item in spec.items()}
    class_path, params = spec["class"], spec.get("params", {})
    require_complete_spec(spec)
    if unknown_keys := spec.keys() - {"class", "params", "weight"}:
        raise ValueError(
            f"The component table {key} has the unknown key {min(unknown_keys)!r}. Move "
            f"constructor arguments to {key}.params."
        )
    if not isinstance(params, Mapping):
        raise ValueError(f"{key}.params is {params!r}, but must be a table.")
    with _prefix_errors(key):
        constructor = import_constructor(class_path, extra_modules)
    ignored_names = _ENGINE_METADATA_KEYS if hasattr(constructor, "check_deploy") else ()
    arguments = {
        name: build_item(value, f"{key}.params.{name}")
        for name, value in params.items()
        if name not in ignored_names
    }
    prepare_arguments = convert_parameters if convert_types else migrate_parameters
    arguments = prepare_arguments(constructor, arguments, f"{key}.params")
    with _prefix_errors(f"{key}.params ({class_path})"):
        component = constructor(**arguments)
    if "weight" not in spec:
        return component
    weight, weight_key = spec["weight"], f"{key}.weight"
    if not convert_types:
        weight = migrate_number(weight, 0.0, weight_key)
    return component, convert_value(weight, float, weight_key)


@contextmanager
def _prefix_errors(key: str) -> Iterator[None]:
    """Prefixes the config key `key` to errors in the `with` block, unless user code raised them."""
    try:
        yield
    except (ValueError, TypeError, AttributeError) as error:
        if is_from_user_code(error):
            raise
        raise ValueError(f"Cannot build the env component from {key}: {error}") from None


def _normalize_path(path: PathLike) -> Path:
    """Makes `path` absolute without file system access, which could connect to a network share."""
    return Path(os.path.normpath(Path.cwd() / Path(path).expanduser()))


def validate_data_paths[T](spec: T, allowed_directories: Sequence[PathLike] = ()) -> T:
    """Checks the card data paths and snapshot paths in the stored `spec`, and returns `spec`.

    Raises:
        ValueError: A path is outside the working directory and `allowed_directories`.
    """
    if isinstance(allowed_directories, str | os.PathLike):
        allowed_directories = [allowed_directories]
    if isinstance(spec, list | tuple):
        for item in spec:
            validate_data_paths(item, allowed_directories)
    for key, value in spec.items() if isinstance(spec, Mapping) else ():
        if key not in _PATH_PARAMETERS or not isinstance(value, str):
            validate_data_paths(value, allowed_directories)
        elif not any(
            _normalize_path(value).is_relative_to(_normalize_path(directory))
            for directory in (".", *allowed_directories)
        ):
            raise ValueError(
                f"In the stored env config, {key} is {value!r}, which is outside the "
                "working directory, so the path is not read. If you trust the path, set it in a "
                "--config file, or add it to load_env's data_folders."
            )
    return spec


def make_env_factory(
    env_config: Mapping[str, Any], extra_modules: Sequence[str] = (), convert_types: bool = False
) -> EnvFactory:
    """Returns an env factory for `env_config`, which is all or part of an env's `config()`.

    `extra_modules` and `convert_types` are passed to `build_component`.
    """
    component_factories = {
        key: partial(build_component, env_config[key], f"env.{key}", extra_modules, convert_types)
        for key in COMPONENT_KEYS
        if env_config.get(key)
    }
    option_keys = ("decision_ms", "command_delay_ticks")
    options = {key: env_config[key] for key in option_keys if env_config.get(key)}
    return EnvFactory(**component_factories, **options)
