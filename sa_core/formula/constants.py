"""User-defined named constants for formulas."""

import math
import re
from typing import Annotated, Any

from pydantic import PlainValidator

from sa_core.common.errors import InputError, shorten_text
from sa_core.common.i18n import _
from sa_core.common.number_format import normalize_characters, parse_number
from sa_core.formula.names import NAME_PATTERN
from sa_core.formula.parser import RESERVED_NAMES

MAX_CONSTANTS = 12


class ConstantMap(dict[str, float]):
    """Values by constant name. It is hashable, and must not be mutated after parsing."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    @property
    def digest(self) -> dict[str, float]:
        """The input to `Settings.digest`. Stored digests use lowercase names unless two collide."""
        lowercase_constants = {name.lower(): value for name, value in self.items()}
        return lowercase_constants if len(lowercase_constants) == len(self) else self


def _parse_constants(raw_value: Any) -> ConstantMap:
    """Parse a dict, or a string such as "a = 2, b = 0.5"."""
    if isinstance(raw_value, str):
        items = re.split("[,;]", normalize_characters(raw_value))
        pairs = [item.partition("=")[::2] for item in items if item.strip()]
    elif isinstance(raw_value, dict):
        pairs = list(raw_value.items())
    else:
        raise _build_syntax_error(str(raw_value))
    if len(pairs) > MAX_CONSTANTS:
        reason = _(
            "Expected at most {limit} constants, got {count}. Replace some with their values."
        )
        raise InputError(reason.format(limit=MAX_CONSTANTS, count=len(pairs)))
    constants = ConstantMap()
    for raw_name, value in pairs:
        name = str(raw_name).strip()
        if not re.fullmatch(NAME_PATTERN, name) or value == "":
            raise _build_syntax_error(name)
        if name in RESERVED_NAMES or name in constants:
            raise build_name_conflict_error(name)
        constants[name] = parse_number(str(value))
        if not math.isfinite(constants[name]):
            reason = _("Expected a finite number, got {value}. Write it like 12, 0.5 or 1e-3.")
            raise InputError(reason.format(value=constants[name]), (name,))
    return constants


def _build_syntax_error(text: str) -> InputError:
    reason = _(
        'Expected name = value pairs such as a = 2, b = 0.5, got "{text}". Correct the value.'
    )
    return InputError(reason.format(text=shorten_text(text)))


def build_name_conflict_error(name: str) -> InputError:
    reason = _('"{name}" is reserved or already defined. Choose another name.')
    return InputError(reason.format(name=name))


ConstantsSetting = Annotated[ConstantMap, PlainValidator(_parse_constants)]
