"""The file that `fit` writes: JSON, with one look on each line and no pixels."""

from functools import cache, lru_cache
from os import PathLike
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from darkdata.errors import DataError
from darkdata.recipes.matched.look import Look

FORMAT_VERSION = 2

BUNDLED = Path(__file__).with_name("exdark.json")

_MAX_BYTES = 4 * 2**20


class _Header(msgspec.Struct):
    format: Literal["darkdata-recipe"]
    format_version: int


class _File(_Header):
    looks: Annotated[tuple[Look, ...], msgspec.Meta(min_length=1)]


def encode_looks(looks: tuple[Look, ...], about: str) -> bytes:
    head = {"format": "darkdata-recipe", "format_version": FORMAT_VERSION, "about": about}
    opening = msgspec.json.format(msgspec.json.encode(head)).removesuffix(b"\n}")
    lines = b",\n".join(b"    " + msgspec.json.encode(look) for look in looks)
    return b'%b,\n  "looks": [\n%b\n  ]\n}\n' % (opening, lines)


def read_looks(path: str | PathLike[str]) -> tuple[Look, ...]:
    way_out = "Make one with `darkdata fit NIGHT_IMAGES --out FILE`."
    if Path(path).stat().st_size > _MAX_BYTES:
        raise DataError(f"{path} is no recipe file: it is over {_MAX_BYTES >> 20} MB. {way_out}")
    try:
        looks = _decode(Path(path).read_text("utf-8-sig"))
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise DataError(f"{path} is no recipe file in UTF-8 JSON: {error}. {way_out}") from None
    if looks is None:
        raise DataError(f"{path} was written by a newer darkdata. Upgrade to open it.")
    return looks


@cache
def bundled_looks() -> tuple[Look, ...]:
    """Those of photos in the train split of ExDark (Loh and Chan, CVIU 2019)."""
    return read_looks(BUNDLED)


@lru_cache(8)
def _decode(text: str) -> tuple[Look, ...] | None:
    if msgspec.json.decode(text, type=_Header).format_version > FORMAT_VERSION:
        return None
    return msgspec.json.decode(text, type=_File).looks
