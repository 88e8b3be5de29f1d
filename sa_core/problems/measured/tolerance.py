"""The `tolerance` setting: the half-width of the confidence interval at which to stop."""

import math
import re
from contextlib import suppress
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator

from sa_core.common.array_types import FloatArray
from sa_core.common.errors import InputError, format_spelling_hint, prefix_error_path
from sa_core.common.i18n import _
from sa_core.common.limits import MAX_MEASURED_PARAMETERS
from sa_core.common.number_format import format_exact, normalize_characters
from sa_core.common.settings import coerce_number
from sa_core.common.validation import check_length, format_received_value, validate_real


class ParameterTolerances(dict[str, float]):
    """Tolerances by parameter name. Immutable after parsing."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


def broadcast_tolerance(
    tolerance: float | ParameterTolerances | None, names: tuple[str, ...]
) -> FloatArray:
    """Return the tolerance of each of `names`, shape (dim,); infinity where none is set.

    Raises:
        InputError: `tolerance` has a key that is not in `names`.
    """
    if not isinstance(tolerance, ParameterTolerances):
        return np.full(len(names), tolerance or math.inf)
    for name in tolerance:
        if name not in names:
            reason = _("Expected the name of a parameter in range, got {value}. {hint}")
            hint = format_spelling_hint(name, names)
            raise InputError(reason.format(value=format_received_value(name), hint=hint))
    return np.array([tolerance.get(name, math.inf) for name in names])


def _parse_tolerances(raw_value: Any) -> float | ParameterTolerances | None:
    """Parse a number, a dict of numbers, or text such as "gain = 0.1; delay = 2"."""
    if isinstance(raw_value, str) and "=" in (text := normalize_characters(raw_value)):
        parts = re.split(r"[;,](?=[^;,]*=)", text.strip("{};, "))
        items = [part.partition("=")[::2] for part in parts]
    elif isinstance(raw_value, dict):
        items = list(raw_value.items())
    else:
        return _parse_tolerance(raw_value)
    tolerances = ParameterTolerances()
    for raw_name, raw_tolerance in check_length(items, MAX_MEASURED_PARAMETERS):
        name = str(raw_name).strip()
        with prefix_error_path(name):
            if name in tolerances:
                reason = _(
                    "Expected one tolerance for this parameter, got {first} and {second}. "
                    "Remove one."
                ).format(
                    first=format_exact(tolerances[name]),
                    second=format_received_value(coerce_number(raw_tolerance)),
                )
                raise InputError(reason)
            tolerances[name] = _parse_tolerance(raw_tolerance)
    return tolerances or None


def _parse_tolerance(raw_value: Any) -> float:
    number = coerce_number(raw_value)
    with suppress(InputError):
        if 0 < (tolerance := validate_real(number, "tolerance")) < math.inf:
            return tolerance
    reason = _(
        "Expected a finite number greater than 0, got {value}. Write it like 0.1, or by name like "
        "a = 0.1; b = 2."
    )
    raise InputError(reason.format(value=format_received_value(raw_value)))


ToleranceSetting = Annotated[float | ParameterTolerances, PlainValidator(_parse_tolerances)]
