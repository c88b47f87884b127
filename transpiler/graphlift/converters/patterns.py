"""What a lowered `match` statement calls. Plain Python, so that it is converted like the user's code."""

from typing import Any

# The type flags by which CPython itself decides what a pattern accepts.
_SEQUENCE = 1 << 5
_MAPPING = 1 << 6
_MATCHES_ITSELF = 1 << 22

_MISSING = object()


def match_sequence(subject: Any, count: int, has_star: bool) -> bool:
    """Whether `subject` is a sequence of `count` items, or of at least as many if there is a star."""
    if not type(subject).__flags__ & _SEQUENCE:
        return False
    if has_star:
        return count == 0 or len(subject) >= count
    return len(subject) == count


def match_mapping(subject: Any, keys: tuple[Any, ...], has_rest: bool) -> list[Any] | None:
    """The values at `keys`, then a dict of the other entries if `has_rest`; None if there is no match."""
    if not type(subject).__flags__ & _MAPPING or (keys and len(subject) < len(keys)):
        return None
    values = []
    for position, key in enumerate(keys):
        if key in keys[:position]:
            raise ValueError(f"mapping pattern checks duplicate key ({key!r})")
        value = subject.get(key, _MISSING)
        if value is _MISSING:
            return None
        values.append(value)
    if has_rest:
        rest = {**subject}
        for key in keys:
            del rest[key]
        values.append(rest)
    return values


def match_class(subject: Any, cls: Any, positional: int, keywords: tuple[str, ...]) -> list[Any] | None:
    """The attributes that a class pattern looks at; None if there is no match."""
    if not isinstance(cls, type):
        raise TypeError("called match pattern must be a class")
    if not isinstance(subject, cls):
        return None
    values = []
    names = keywords
    if positional and cls.__flags__ & _MATCHES_ITSELF and not hasattr(cls, "__match_args__"):
        _check_positional(cls, 1, positional)
        values.append(subject)
    elif positional:
        declared = getattr(cls, "__match_args__", ())
        if type(declared) is not tuple:
            raise TypeError(f"{cls.__name__}.__match_args__ must be a tuple (got {type(declared).__name__})")
        _check_positional(cls, len(declared), positional)
        names = declared[:positional] + keywords
    for position, name in enumerate(names):
        if type(name) is not str:
            raise TypeError(f"__match_args__ elements must be strings (got {type(name).__name__})")
        if name in names[:position]:
            raise TypeError(f"{cls.__name__}() got multiple sub-patterns for attribute {name!r}")
        value = getattr(subject, name, _MISSING)
        if value is _MISSING:
            return None
        values.append(value)
    return values


def _check_positional(cls: type, accepted: int, given: int) -> None:
    if given > accepted:
        plural = "" if accepted == 1 else "s"
        raise TypeError(f"{cls.__name__}() accepts {accepted} positional sub-pattern{plural} ({given} given)")
