"""The node's parameters, made from `Settings`."""

import difflib
from collections.abc import Callable
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from shallowstream_ros.errors import InvalidError
from shallowstream_ros.ros.folders import default_folder
from shallowstream_ros.settings import LIVE, Settings

_NAMES = (*Settings.model_fields, "use_sim_time")
_NEAR = 0.85
"""The likeness from which a name counts as misspelt. Other nodes' odom_frame and max_range are below it."""


def bounds(name: str) -> tuple[Any, Any] | None:
    """Return a number's least and greatest values."""
    schema = Settings.model_json_schema()["properties"][name]
    return (schema["minimum"], schema["maximum"]) if "minimum" in schema else None


def is_live(name: str) -> bool:
    return LIVE in Settings.model_fields[name].metadata


def ros_value(value: Any) -> Any:
    """An empty list has no type in ROS, so one empty string stands for it."""
    return (list(value) or [""]) if isinstance(value, tuple) else value


def widen(parameter: Parameter) -> Parameter:
    """Take 1 for 1.0, which rclpy would refuse."""
    field = Settings.model_fields.get(parameter.name)
    if field is not None and field.annotation is float and parameter.type_ == Parameter.Type.INTEGER:
        return Parameter(parameter.name, value=float(parameter.value))
    return parameter


class Parameters:
    """Declares the parameters and keeps `settings` in step. A bad starting value raises `InvalidError`."""

    def __init__(self, node: Node, on_change: Callable[[Settings], None]) -> None:
        """`on_change` can refuse new settings by raising `InvalidError`."""
        self._on_change = on_change
        self.complaints: list[str] = []
        """Names that are like no setting's. They are not fatal, since one file may serve many nodes."""

        # rclpy has no public way to see a name that was given but not declared.
        given = {name: parameter.value for name, parameter in node._parameter_overrides.items()}
        for name in sorted(given.keys() - Settings.model_fields.keys()):
            if node.has_parameter(name) or name.startswith("qos_overrides."):
                continue
            if meant := near_miss(name):
                raise InvalidError(f"there is no setting '{name}'; did you mean '{meant}'?")
            self.complaints.append(f"there is no setting '{name}'")
        self.settings = Settings(
            **{name: given[name] for name in Settings.model_fields if given.get(name) is not None}
        )
        self._simulated = bool(node.get_parameter("use_sim_time").value)
        if not self.settings.memory_dir:
            folder = default_folder(node.get_namespace(), node.get_name(), self._simulated)
            self.settings = self.settings.replace(memory_dir=str(folder))
        for name, value in self.settings:
            node.declare_parameter(name, ros_value(value), _descriptor(name), ignore_override=True)
        node.add_on_set_parameters_callback(self._change)

    def _change(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {item.name: item.value for item in parameters}
        try:
            if changes.get("use_sim_time", self._simulated) != self._simulated:
                raise InvalidError("use_sim_time is fixed at the start, so that a simulation is kept apart")
            settings = self.settings.replace(
                **{name: changes[name] for name in changes.keys() & Settings.model_fields}
            )
            self._on_change(settings)
        except InvalidError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.settings = settings
        return SetParametersResult(successful=True)


def near_miss(name: str) -> str:
    """Return the setting that an unknown name was most likely meant for, or nothing."""
    plain = name.lower().replace("-", "_").removeprefix("shallowstream").lstrip("._")
    if plain in ("memory", "memory_directory", "memory_folder", "memory_path"):
        return "memory_dir"
    return next(iter(difflib.get_close_matches(plain, _NAMES, n=1, cutoff=_NEAR)), "")


def _descriptor(name: str) -> ParameterDescriptor:
    field = Settings.model_fields[name]
    descriptor = ParameterDescriptor(description=field.description, read_only=not is_live(name))
    if limits := bounds(name):
        low, high = limits
        if field.annotation is float:
            descriptor.floating_point_range = [
                FloatingPointRange(from_value=float(low), to_value=float(high))
            ]
        else:
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
    return descriptor
