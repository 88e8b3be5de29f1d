"""The parse candidates of an ambiguous table, and the error that lists them."""

import json
from typing import NamedTuple

from sa_core.common.errors import InputError, KeyPath
from sa_core.common.i18n import _


class ParseCandidate(NamedTuple):
    description: str  # translated
    overrides: dict[str, object]  # the keys of `data` that select this candidate


class AmbiguousTableError(InputError):
    """A table cannot be parsed without more `data` keys. Each of `candidates` supplies them."""

    def __init__(
        self, reason: str, path: KeyPath = (), candidates: tuple[ParseCandidate, ...] = ()
    ) -> None:
        super().__init__(reason, path)
        self.candidates = candidates

    def with_path_prefix(self, *path: str | int) -> AmbiguousTableError:
        return AmbiguousTableError(self.reason, (*path, *self.path), self.candidates)


def build_ambiguity_error(cause: str, *candidates: ParseCandidate) -> AmbiguousTableError:
    """Return an error whose message is `cause` followed by the overrides of `candidates`."""
    fixes = [
        _("{description}: set {keys}.").format(
            description=candidate.description, keys=format_overrides(candidate.overrides)
        )
        for candidate in candidates
    ]
    return AmbiguousTableError(" ".join([cause, *fixes]), candidates=candidates)


def format_overrides(overrides: dict[str, object]) -> str:
    """Format `overrides` as TOML key/value pairs."""
    return ", ".join(
        f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in overrides.items()
    )
