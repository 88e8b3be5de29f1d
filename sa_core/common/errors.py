"""`InputError`, the exception for all invalid input, and helpers for its messages."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

from sa_core.common.i18n import _
from sa_core.common.synonyms import SYNONYMS_BY_NAME

type KeyPath = tuple[str | int, ...]

_MAX_QUOTED_LENGTH = 40  # characters
_MIN_SIMILARITY = 0.7  # difflib's ratio; its default of 0.6 matches "sgd" with "amsgrad"
_MIN_PREFIX_LENGTH = 3
_MAX_QUERY_LENGTH = 1000  # characters of a misspelled name that are compared
_MAX_QUOTED_COORDINATES = 6


class InputError(ValueError):
    """Invalid input.

    Attributes:
        reason: Translated message with the expected value, the received value and the fix.
        path: Keys and list indices of the invalid setting.
        position: Index of the invalid character, if the setting is a formula.
    """

    def __init__(self, reason: str, path: KeyPath = (), position: int | None = None) -> None:
        super().__init__(reason, path, position)
        self.reason = reason
        self.path = path
        self.position = position

    def __str__(self) -> str:
        return f"{format_key_path(self.path)}: {self.reason}" if self.path else self.reason

    def with_path_prefix(self, *path: str | int) -> InputError:
        return InputError(self.reason, (*path, *self.path), self.position)


class EvaluationError(RuntimeError):
    """A call of a problem's Python function raised `__cause__`, or returned an invalid value.

    Attributes:
        function_key: "objective" or "g".
        k: The step that failed, counted from 1.
        run_index: The run that failed, counted from 0.
        w: The array passed to the function.
        reason: The exception's type and message, or why the returned value is invalid.
        traceback_text: The traceback inside the function; empty for an invalid value.
        run: The `Run`, stopped at step `k` - 1, or None in a sweep. Seeking again retries the call.
    """

    run: Any = None

    def __init__(
        self, function_key: str, k: int, run_index: int, w: Any, reason: str, traceback_text: str
    ) -> None:
        super().__init__(function_key, k, run_index, w, reason, traceback_text)
        self.function_key = function_key
        self.k = k
        self.run_index = run_index
        self.w = w
        self.reason = reason
        self.traceback_text = traceback_text

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args  # `run` holds machine code

    def __str__(self) -> str:
        coordinates = [*map(repr, self.w[:_MAX_QUOTED_COORDINATES].tolist())]
        coordinates += ["…"] * (len(self.w) > _MAX_QUOTED_COORDINATES)
        summary = _("{function} failed at k = {k}, run index {run}, w = [{w}]. {reason}").format(
            function=f"problem.{self.function_key}",
            k=self.k,
            run=self.run_index,
            w=", ".join(coordinates),
            reason=self.reason,
        )
        return f"{summary}\n\n{self.traceback_text}".rstrip()


def shorten_text(text: str) -> str:
    """Truncate `text` with an ellipsis to a length that an error message can quote."""
    return text if len(text) <= _MAX_QUOTED_LENGTH else f"{text[: _MAX_QUOTED_LENGTH - 1]}…"


def format_key_path(path: KeyPath) -> str:
    return ".".join(map(str, path))


def _normalize_spelling(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold())) or name


def format_spelling_hint(
    name: str, valid_names: Iterable[str], labels: Mapping[str, str] | None = None
) -> str:
    """Return a sentence that suggests a close match to `name`, or lists all `valid_names`.

    A valid name also matches through its synonyms and its entry in `labels`.
    """
    choices, query = list(valid_names), _normalize_spelling(name[:_MAX_QUERY_LENGTH])
    choice_by_spelling = {_normalize_spelling(choice): choice for choice in reversed(choices)}
    # Synonyms and labels must match exactly, because a near match to one is weak evidence.
    choice_by_alias = {
        _normalize_spelling(alias): choice
        for choice in choices
        for alias in (*SYNONYMS_BY_NAME.get(choice, ()), (labels or {}).get(choice, choice))
    }
    completions = [spelling for spelling in choice_by_spelling if spelling.startswith(query)]
    matches = (
        get_close_matches(query, choice_by_spelling, n=1, cutoff=_MIN_SIMILARITY)
        or [spelling for spelling in choice_by_spelling if sorted(spelling) == sorted(query)]
        or (completions if len(completions) == 1 and len(query) >= _MIN_PREFIX_LENGTH else [])
    )
    suggestion = choice_by_spelling.get(query) or choice_by_alias.get(query)
    if suggestion or matches:
        return _('Did you mean "{suggestion}"?').format(
            suggestion=suggestion or choice_by_spelling[matches[0]]
        )
    return _("Choose from: {choices}.").format(choices=", ".join(choices))


@contextmanager
def prefix_error_path(*path: str | int) -> Iterator[None]:
    """Prepend `path` to the path of any `InputError` raised inside the block."""
    try:
        yield
    except InputError as error:
        raise error.with_path_prefix(*path) from None
