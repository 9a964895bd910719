"""Strict, compact JSON, from an encoder that is built once. `json.dumps` builds one for each call."""

import json.encoder
from collections.abc import Callable
from typing import NoReturn

quote: Callable[[str], str] = json.encoder.encode_basestring


def _refuse(value: object) -> NoReturn:
    raise TypeError(f"{type(value).__name__} is not JSON")


def encoder(default: Callable[[object], object] = _refuse) -> Callable[[object], str]:
    """NaN raises ValueError, and a cycle RecursionError. `default` stands in for what is not JSON."""
    make = json.encoder.c_make_encoder  # type: ignore[attr-defined]
    chunks = make(None, default, quote, None, ":", ",", False, False, False)
    return lambda value: "".join(chunks(value, 0))
