"""Formatting and parsing of numbers for the user interface."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from sa_core.common.array_types import FloatArray
from sa_core.common.errors import InputError, shorten_text
from sa_core.common.i18n import _

_MAX_DISPLAYED_COMPONENTS = 4


def format_exact(value: float) -> str:
    """Return the shortest text that parses back to `value`."""
    return _shorten_exponent(repr(float(value)).removesuffix(".0"))


def _shorten_exponent(text: str) -> str:
    """Remove the plus sign and leading zeros of an exponent: "1e+06" becomes "1e6"."""
    mantissa, separator, exponent = text.partition("e")
    return f"{mantissa}e{int(exponent)}" if separator else text


def round_significant(value: float, digits: int = 2) -> float:
    return float(f"{value:.{digits}g}")


def format_number(value: float, digits: int = 4) -> str:
    """Format `value` with `digits` significant digits; below 1e6, show all integer digits."""
    value = float(value)  # NumPy's scalars are several times slower
    text = _shorten_exponent(f"{value + 0.0:.{digits}g}")
    if 10**digits <= abs(value) < 1e6:
        text = f"{value:.0f}"
    return text.replace("-", "−").replace("inf", "∞").replace("nan", _("undefined"))


def format_vector(values: Iterable[float], digits: int = 4) -> str:
    numbers = list(values)
    parts = [format_number(number, digits) for number in numbers[:_MAX_DISPLAYED_COMPONENTS]]
    if len(numbers) > _MAX_DISPLAYED_COMPONENTS:
        parts[-1] = "…"
    return parts[0] if len(parts) == 1 else f"({', '.join(parts)})"


def count_distinguishing_digits(
    before: Sequence[float] | FloatArray, after: Sequence[float] | FloatArray
) -> int:
    """Return the fewest significant digits, 4 to 10, at which the formatted vectors differ.

    Returns 4 if `before` and `after` are equal to 10 digits.
    """
    before, after = before[: _MAX_DISPLAYED_COMPONENTS + 1], after[: _MAX_DISPLAYED_COMPONENTS + 1]
    for digits in range(4, 11):
        if format_vector(before, digits) != format_vector(after, digits):
            return digits
    return 4


def normalize_characters(text: str) -> str:
    """Replace full-width and typographic characters with their ASCII equivalents."""
    return unicodedata.normalize("NFKC", text).translate(str.maketrans("−–—。、【】", "---.,[]"))


def parse_number(text: str) -> float:
    try:
        return float(normalize_characters(text))
    except ValueError:
        reason = _('"{text}" is not a number. Write it like 12, 0.5 or 1e-3.')
        raise InputError(reason.format(text=shorten_text(text.strip()))) from None


def parse_numbers(text: str) -> list[float]:
    return [
        parse_number(part) for part in re.findall(r"[^\s,;()\[\]]+", normalize_characters(text))
    ]
