"""How a setting or a section is declared, so that the reader and the reference can both find it."""

from dataclasses import MISSING, dataclass, field, fields
from typing import Any, NamedTuple, Self, TypeVar

from resqd.config import values

T = TypeVar("T")


class Setting(NamedTuple):
    parse: values.Parser[Any]
    doc: str
    default: object  # As it would be typed; None if there is none.
    example: object
    secret: bool  # Errors must not repeat the value.


def setting(
    parse: values.Parser[T], doc: str, default: object = None, example: object = None, secret: bool = False
) -> T:
    return field(
        default_factory=lambda: None if default is None else parse(default),  # type: ignore[return-value]
        metadata={"setting": Setting(parse, doc, default, example, secret)},
    )


def required(parse: values.Parser[T], doc: str, example: object) -> T:
    return field(metadata={"setting": Setting(parse, doc, None, example, False)})  # type: ignore[no-any-return]


def section(kind: type[T], optional: bool = False) -> T:
    default: Any = (lambda: None) if optional else kind
    return field(default_factory=default, metadata={"section": kind})  # type: ignore[no-any-return]


def sections(kind: type[T]) -> dict[str, T]:
    return field(default_factory=dict, metadata={"sections": kind})


@dataclass(frozen=True, kw_only=True)
class Section:
    given: frozenset[str] = field(default=frozenset(), compare=False)  # The keys that were written out.

    @classmethod
    def layered(cls, *layers: "Section") -> Self:
        """This kind's keys, each from the last layer that gives it."""
        keys = {item.name for item in fields(cls)}
        chosen = {key: getattr(layer, key) for layer in layers for key in layer.given & keys}
        return cls(given=frozenset(chosen), **chosen)

    @classmethod
    def required_keys(cls) -> list[str]:
        return [item.name for item in fields(cls) if item.metadata and item.default_factory is MISSING]

    def problem(self) -> str | None:
        """What is wrong with these keys taken together, if anything."""
        return None
