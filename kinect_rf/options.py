"""Settings as frozen dataclasses whose fields carry a description and validation rules."""

from dataclasses import dataclass, field, fields
from typing import Any

from kinect_rf.errors import SettingError

_TYPE_DESCRIPTIONS = {
    bool: "true or false",
    int: "an integer",
    float: "a number",
    str: "a string",
    tuple: "a list of strings",
}


def declare_option[Value](
    default: Value,
    description: str,
    *,
    value_range: tuple[float, float] | None = None,
    choices: tuple[Value, ...] | None = None,
    live: bool = True,
) -> Value:
    """Return a field of `Options`, of the type of `default`.

    `value_range` is inclusive. Only a `live` field may change while a node is configured.
    """
    metadata = {
        "description": description,
        "value_range": value_range,
        "choices": choices,
        "live": live,
    }
    return field(default=default, metadata=metadata)


@dataclass(frozen=True, kw_only=True)
class Options:
    """Converts each field to the type of its default, and raises SettingError if it is invalid."""

    def __post_init__(self) -> None:
        for option in fields(self):
            value = _convert_value(option.name, getattr(self, option.name), type(option.default))
            value_range, choices = option.metadata["value_range"], option.metadata["choices"]
            is_unset = _is_nan(value) and _is_nan(option.default)
            if value_range and not is_unset and not value_range[0] <= value <= value_range[1]:
                raise SettingError(
                    f"{option.name} is {value}: give {value_range[0]} to {value_range[1]}"
                )
            if choices and value not in choices:
                raise SettingError(
                    f"{option.name} is {value!r}: give one of {', '.join(map(str, choices))}"
                )
            object.__setattr__(self, option.name, value)


def _is_nan(value: object) -> bool:
    return value != value


def _convert_value(name: str, value: Any, value_type: type) -> Any:
    """Convert losslessly: 1 to 1.0, 1.0 to 1, and one string to a tuple."""
    if value_type is tuple and isinstance(value, str | list | tuple):
        items = [value] if isinstance(value, str) else value
        return tuple(_convert_value(name, item, str) for item in items)
    try:
        is_lossless = value_type(value) == value or _is_nan(value)
        if is_lossless and isinstance(value, bool) == (value_type is bool):
            return value_type(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise SettingError(f"{name} is {value!r}: give {_TYPE_DESCRIPTIONS[value_type]}")
