"""Declarative settings, from which forms, file keys, CLI overrides and errors are derived."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, get_args

import numpy as np
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    model_validator,
)

from sa_core.common.errors import InputError, format_spelling_hint, shorten_text
from sa_core.common.i18n import _
from sa_core.common.number_format import parse_number, parse_numbers
from sa_core.common.validation import check_length, convert_validation_errors, format_received_value

REQUIRED: Any = ...
_MAX_INTEGER_TEXT_LENGTH = 98  # longer digit strings are parsed as floats


@dataclass(frozen=True)
class SliderRange:
    """The range of a slider. Values entered as text may lie outside it."""

    low: float
    high: float
    is_logarithmic: bool = False
    sweep_range: tuple[float, float] | None = None  # overrides a sweep's default range


@dataclass(frozen=True)
class SettingMetadata:
    """How a form presents a setting."""

    label: str
    help_text: str
    slider: SliderRange | None = None
    is_advanced: bool = False  # under "More" in the form
    choices: Mapping[str, str] | None = None  # value: label
    is_listed_first: bool = False  # ahead of inherited settings in the form
    placeholder: str = ""  # displayed in an empty field


def declare_setting(
    default: Any,
    label: str,
    help_text: str,
    *,
    slider: SliderRange | None = None,
    is_advanced: bool = False,
    choices: Mapping[str, str] | None = None,
    is_listed_first: bool = False,
    placeholder: str = "",
    **constraints: Any,
) -> Any:
    """Create a pydantic field that carries `SettingMetadata`.

    Args:
        default: Default value, or `REQUIRED`.
        label: Untranslated form label.
        help_text: Untranslated help text.
        constraints: Passed to `pydantic.Field`, such as `ge=0`. The other keyword arguments
            are the attributes of `SettingMetadata`.
    """
    field = Field(default, **constraints)
    field.metadata.append(
        SettingMetadata(
            label, help_text, slider, is_advanced, choices, is_listed_first, placeholder
        )
    )
    return field


class Settings(BaseModel):
    """A frozen, validated group of settings."""

    model_config = ConfigDict(
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
        ignored_types=(cached_property,),
    )

    digest_excluded_keys: ClassVar[tuple[str, ...]] = ()

    def __init__(self, /, *positional: Any, **config: Any) -> None:
        if positional:
            reason = _(
                "Expected keyword arguments, got {count} positional. "
                "To pass a dict, use from_table."
            )
            raise InputError(reason.format(count=len(positional)))
        with convert_validation_errors(config):
            super().__init__(**config)

    # Without this flag, pydantic calls `__init__` for every dict and validates it twice.
    __init__.__pydantic_base_init__ = True  # type: ignore[attr-defined]

    @classmethod
    def from_table(cls, table: Any) -> Self:
        """Validate `table`, a dict with the keys of an experiment file."""
        with convert_validation_errors(table):
            return cls.model_validate(table)

    @classmethod
    def get_setting_metadata(cls) -> dict[str, SettingMetadata]:
        return {
            key: metadata
            for key, field in cls.model_fields.items()
            for metadata in field.metadata
            if isinstance(metadata, SettingMetadata)
        }

    @classmethod
    def get_defaults(cls) -> dict[str, Any]:
        return {field.alias or name: field.default for name, field in cls.model_fields.items()}

    @classmethod
    def get_variants(cls, key: str) -> Mapping[str, type[TaggedSettings]]:
        """Return the variant classes of the `tagged_union` setting `key`, by kind."""
        return next(
            metadata.kinds
            for metadata in cls.model_fields[key].metadata
            if isinstance(metadata, _TaggedUnionValidator)
        )

    def get_formula_variables(self, key: str) -> tuple[str, ...]:
        """Return the variable names allowed in the formula setting `key`."""
        return ()

    def get_variant_examples(self, key: str) -> dict[str, dict[str, Any]]:
        """Return the initial config of each kind that a form offers for the setting `key`."""
        return {name: kind.example_config for name, kind in self.get_variants(key).items()}

    def to_dict(self) -> dict[str, Any]:
        """Return the settings by file key. Nested `Settings` objects are not converted."""
        fields = type(self).model_fields
        return {field.alias or name: getattr(self, name) for name, field in fields.items()}

    def to_file_dict(self, directory: Path) -> dict[str, Any]:
        """Return the dict to serialize, with paths relative to the file's `directory`."""
        return self.to_dict()

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Return a revalidated copy. Pydantic's implementation would copy stale cached values."""
        aliases = {name: field.alias for name, field in type(self).model_fields.items()}
        changes = {aliases.get(name) or name: value for name, value in (update or {}).items()}
        return self.from_table(self.to_dict() | changes)

    copy = model_copy  # type: ignore[assignment]

    @cached_property
    def digest(self) -> str:
        """A checksum of the non-default settings, so that adding a setting keeps it unchanged."""
        return self.compute_overridden_digest({})

    def compute_overridden_digest(self, overrides: dict[str, Any]) -> str:
        """Return the `digest` that the settings would have with `overrides` applied."""
        defaults = self.get_defaults()
        return compute_digest(
            *(
                (key, getattr(value, "digest", value))
                for key, value in sorted((self.to_file_dict(Path()) | overrides).items())
                if key not in self.digest_excluded_keys
                and (key == "kind" or value != defaults[key])
            )
        )

    def get_equality_key(self) -> tuple[Any, ...]:
        """Return the values compared by `==` and `hash`, excluding cached derived arrays."""
        return tuple(self.to_dict().values())

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self.get_equality_key() == other.get_equality_key()

    def __hash__(self) -> int:
        return hash(self.get_equality_key())

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_table, (self.to_dict(),)

    @model_validator(mode="before")
    @classmethod
    def _normalize_keys(cls, raw_config: Any) -> Any:
        """Lowercase the keys of `raw_config`, and reject unknown and duplicate keys."""
        if not isinstance(raw_config, dict):
            return raw_config
        valid_keys = [field.alias or name for name, field in cls.model_fields.items()]
        config: dict[str, Any] = {}
        for raw_key, value in raw_config.items():
            key = str(raw_key).lower()
            if key not in valid_keys:
                reason = _("Unknown setting. {hint}")
                hint = format_spelling_hint(key, valid_keys)
                raise InputError(reason.format(hint=hint), (raw_key,))
            if key in config:
                reason = _('Duplicate setting "{key}"; keys are case-insensitive. Remove one.')
                raise InputError(reason.format(key=key), (raw_key,))
            config[key] = value
        return config


def compute_digest(*parts: object) -> str:
    return f"{zlib.crc32(ascii(parts).encode()):08x}"


class TaggedSettings(Settings):
    """A variant of a tagged union, such as a problem type. The `kind` key is the tag."""

    label: ClassVar[str]
    example_config: ClassVar[dict[str, Any]] = {}  # a form's initial values for the required keys

    kind: str


def build_kind_registry[Variant: TaggedSettings](
    *variants: type[Variant],
) -> dict[str, type[Variant]]:
    return {variant.model_fields["kind"].default: variant for variant in variants}


@dataclass(frozen=True, kw_only=True, eq=False)
class _TaggedUnionValidator(PlainValidator):
    kinds: Mapping[str, type[TaggedSettings]]


def tagged_union(kinds: Mapping[str, type[TaggedSettings]]) -> PlainValidator:
    """Create a validator that parses a dict with a `kind` key, or a kind name, into a variant."""

    def parse_variant(raw_value: Any) -> TaggedSettings:
        if isinstance(raw_value, TaggedSettings) and isinstance(raw_value, tuple(kinds.values())):
            return raw_value
        config = dict(raw_value) if isinstance(raw_value, dict) else {"kind": raw_value}
        key = next((key for key in config if str(key).lower() == "kind"), "kind")
        labels = {name: getattr(kind, "label", name) for name, kind in kinds.items()}
        name = _match_choice(config.pop(key, ""), list(kinds), ("kind",), labels)
        return kinds[name].from_table(config)

    return _TaggedUnionValidator(parse_variant, kinds=kinds)


def enum_validator(literal: Any) -> BeforeValidator:
    """Create a validator that matches a value against the strings of the type `literal`."""
    return BeforeValidator(lambda value: _match_choice(value, get_args(literal), ()))


def _match_choice(
    value: Any,
    choices: Sequence[str],
    path: tuple[str, ...],
    labels: Mapping[str, str] | None = None,
) -> str:
    """Return the element of `choices` that matches `value`, or raise `InputError` at `path`.

    Letter case is ignored, and spaces and underscores match hyphens.
    """
    choice = str(value).strip().lower().replace("_", "-").replace(" ", "-")
    if choice in choices:
        return choice
    if isinstance(value, dict | list | tuple) or getattr(value, "ndim", 0) > 0:
        reason = _('Expected a name such as "{example}", got {value}. Correct the value.')
        raise InputError(
            reason.format(example=choices[0], value=format_received_value(value)), path
        )
    reason = _('Unknown value "{value}". {hint}') if choice else _("The value is missing. {hint}")
    hint = format_spelling_hint(choice, choices, labels)
    raise InputError(reason.format(value=shorten_text(str(value)), hint=hint), path)


def coerce_number(value: Any) -> Any:
    """Parse a string as a number and reject a bool. Other values are returned unchanged."""
    if isinstance(value, bool):
        reason = _("Expected a number, got {value}. Write it like 12, 0.5 or 1e-3.")
        raise InputError(reason.format(value=format_received_value(value)))
    if not isinstance(value, str):
        return value
    is_integer = value.strip().isdecimal() and len(value) <= _MAX_INTEGER_TEXT_LENGTH
    return int(value) if is_integer else parse_number(value)


def _coerce_number_sequence(raw_value: Any) -> Any:
    if isinstance(raw_value, str):
        return parse_numbers(raw_value)
    if isinstance(raw_value, np.ndarray):
        return raw_value.tolist()
    return raw_value if isinstance(raw_value, list | tuple) else [raw_value]


def limit_length(max_length: int) -> BeforeValidator:
    """Create a validator that applies `check_length`. It runs first if it is annotated last."""
    return BeforeValidator(lambda raw_value: check_length(raw_value, max_length))


FloatSetting = Annotated[float, BeforeValidator(coerce_number)]
IntSetting = Annotated[int, BeforeValidator(coerce_number)]
FloatTupleSetting = Annotated[tuple[FloatSetting, ...], BeforeValidator(_coerce_number_sequence)]
