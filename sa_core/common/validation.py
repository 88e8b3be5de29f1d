"""Converts pydantic's validation errors into translated `InputError` messages."""

import math
import reprlib
from collections.abc import Iterator, Sized
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from pydantic import ValidationError
from pydantic_core import ErrorDetails

from sa_core.common.errors import InputError, KeyPath, shorten_text
from sa_core.common.i18n import N_, _
from sa_core.common.number_format import format_exact

_LONG_MESSAGE_LENGTH = 400  # characters
_MAX_NESTING_DEPTH = 50
_MAX_SETTING_DEPTH = 3  # deeper keys belong to a setting's value
# Keyed by pydantic's error type, or else by the first word of that type.
_MESSAGE_TEMPLATES = {
    "missing": N_("Expected a value for this required setting, but it is missing. Add it."),
    "finite_number": N_("Expected a finite number, got {value}. Write it like 12, 0.5 or 1e-3."),
    "greater_than": N_("Expected a number greater than {gt}, got {value}. Increase it."),
    "greater_than_equal": N_("Expected a number of at least {ge}, got {value}. Increase it."),
    "less_than": N_("Expected a number less than {lt}, got {value}. Decrease it."),
    "less_than_equal": N_("Expected a number of at most {le}, got {value}. Decrease it."),
    "too_short": N_(
        "Expected a list of length at least {min_length}, got length {length}. Add items."
    ),
    "too_long": N_(
        "Expected a list of length at most {max_length}, got length {length}. Remove items."
    ),
    "string_too_long": N_(
        "Expected at most {max_length} characters, got {length}. Shorten the text."
    ),
    "int_parsing_size": N_(
        "Expected an integer of at most 18 digits, got {value}. Use a value in that range."
    ),
    "int": N_("Expected an integer, got {value}. Write it like 12."),
    "float": N_("Expected a number, got {value}. Write it like 12, 0.5 or 1e-3."),
    "bool": N_("Expected true or false, got {value}. Use one of these values."),
    "string": N_("Expected a quoted string, got {value}. Enclose it in quotes."),
    "tuple": N_("Expected a list such as [1, 2], got {value}. Enclose the items in brackets."),
    "model": N_("Expected a table of settings, got {value}. Write it as key = value pairs."),
    "dict": N_("Expected a table of settings, got {value}. Write it as key = value pairs."),
}


class _BoundedRepr(reprlib.Repr):
    def repr_instance(self, value: Any, level: int) -> str:
        """Represent an array or a DataFrame by its type and shape."""
        shape = getattr(value, "shape", None)
        if isinstance(shape, tuple) and shape:
            return f"{type(value).__name__}(…, shape={shape})"
        return super().repr_instance(value, level)


_BOUNDED_REPR = _BoundedRepr(maxlevel=2, fillvalue="…")


def format_received_value(value: object) -> str:
    """Format `value` for an error message: on one line, shortened, and quoted if a string."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return format_exact(value)
    text = value if isinstance(value, str) else _BOUNDED_REPR.repr(value)
    excerpt = shorten_text(" ".join(text.splitlines()))
    return f'"{excerpt}"' if isinstance(value, str) else excerpt


def validate_real(value: Any, name: str) -> float:
    """Convert `value`, the Python API argument `name`, to a float. Infinity is accepted.

    Raises:
        InputError: `value` is NaN or not a real scalar.
    """
    with suppress(TypeError, ValueError, OverflowError):
        if not (np.iscomplexobj(value) or np.ndim(value) or math.isnan(value)):
            return float(value)
    template = _MESSAGE_TEMPLATES["finite_number" if isinstance(value, float) else "float"]
    raise InputError(_(template).format(value=format_received_value(value)), (name,))


def check_length(value: Any, max_length: int) -> Any:
    """Return `value`, unless it is a list, dict or array of more than `max_length` items.

    Unlike pydantic's `max_length`, this raises before any item is copied or validated.
    """
    length = len(value) if isinstance(value, list | tuple | dict) else 0
    if isinstance(value, np.ndarray):
        length = value.size
    if length > max_length:
        reason = _(_MESSAGE_TEMPLATES["too_long"])
        raise InputError(reason.format(max_length=f"{max_length:,}", length=f"{length:,}"))
    return value


@contextmanager
def convert_validation_errors(config: object) -> Iterator[None]:
    """Raise the first error from validating `config` inside the block as an `InputError`."""
    try:
        yield
    except ValidationError as error:
        input_error = _build_input_error(error.errors()[0])
        # Search for excessive nesting only after a long value, because large configs make it slow.
        reason = input_error.reason
        quotes_long_value = len(reason) > _LONG_MESSAGE_LENGTH or "…" in reason
        if quotes_long_value and (path := _find_deep_setting(config)):
            raise _build_nesting_error(path) from None
        raise input_error from None
    except RecursionError:  # raised while formatting or comparing the value
        raise _build_nesting_error(_find_deep_setting(config)) from None


def _build_nesting_error(path: KeyPath) -> InputError:
    reason = _("The value has too many levels: expected fewer than {limit}. Simplify it.")
    return InputError(reason.format(limit=_MAX_NESTING_DEPTH), path)


def _find_deep_setting(config: object) -> KeyPath:
    """Return the path of the first setting nested `_MAX_NESTING_DEPTH` deep, or ()."""
    return next(_iterate_paths(config, _MAX_NESTING_DEPTH), ())[:_MAX_SETTING_DEPTH]


def _iterate_paths(value: object, length: int) -> Iterator[KeyPath]:
    """Yield every path of exactly `length` keys into the nested containers of `value`."""
    if not length:
        yield ()
    elif isinstance(value, dict | list | tuple):
        for key, child in value.items() if isinstance(value, dict) else enumerate(value):
            yield from ((key, *subpath) for subpath in _iterate_paths(child, length - 1))


def _build_input_error(details: ErrorDetails) -> InputError:
    context = details.get("ctx", {})
    if isinstance(context.get("error"), InputError):
        cause: InputError = context["error"]
        return cause.with_path_prefix(*details["loc"])
    error_type, received_value = details["type"], details["input"]
    template = (
        _MESSAGE_TEMPLATES.get(error_type)
        or _MESSAGE_TEMPLATES.get(error_type.partition("_")[0])
        or N_("{message}, got {value}. Correct the value.")
    )
    placeholders = {
        key: format_exact(limit) for key, limit in context.items() if isinstance(limit, int | float)
    }
    placeholders |= {"message": details["msg"], "value": format_received_value(received_value)}
    if "{length}" in template:
        placeholders["length"] = (
            str(len(received_value)) if isinstance(received_value, Sized) else "?"
        )
    return InputError(_(template).format(**placeholders), details["loc"])
