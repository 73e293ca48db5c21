"""Columns of numbers, however they are punctuated."""

import numpy as np
import pandas as pd
import pyarrow as pa

from jaxsemi.series.parsing.cells import Conventions, bad_cell, cast, present

_MARK_NAMES = {".": "point", ",": "comma"}
_OTHER = {".": ",", ",": "."}
_EITHER = r"[-+]?[1-9]\d{0,2}(?:[.,]\d{3})?"
"""1,234 and 1.234 may be about one or about a thousand."""


def parse_numbers(cells: pd.Series, given: Conventions, na: tuple[str, ...] = ()) -> np.ndarray:
    """Float64 values, with NaN where one is missing.

    >>> parse_numbers(pd.Series(["1234,5", "n/a", "-999,0"]), Conventions(), ("-999",))
    array([1234.5,    nan,    nan])
    """
    if cells.dtype.kind in "biuf":
        values = cells.to_numpy(np.float64, na_value=np.nan)
    else:
        values = _from_text(cells, given, na)
    codes = pd.to_numeric([code.replace(",", ".") for code in na], errors="coerce")
    if cells.dtype == np.float32:
        codes = codes.astype(np.float32)
    return np.where(np.isin(values, codes), np.nan, values) if na else values


def _from_text(cells: pd.Series, given: Conventions, na: tuple[str, ...]) -> np.ndarray:
    decimal, usual = given.decimal, "," if given.separator == ";" else "."
    doubtful = cells[:100].astype("str").str.fullmatch(_EITHER).all()
    plain = (decimal or usual) == "." and not doubtful
    if plain and (values := cast(cells, pa.float64())) is not None:
        return values
    text = present(cells, na)
    if not text.str.isascii().all():
        text = text.str.normalize("NFKC").str.replace("−", "-").str.replace("’", "'")
    text = _without_symbol(text)
    mark = decimal or _shown_mark(text[:100]) or _shown_mark(text) or _likely_mark(text, usual)
    if mark == "," and _has(text, ","):
        given.notes.append(f"Read {cells.name!r} with a decimal comma.")
    if any(_has(text, group) for group in (_OTHER[mark], " ", "'")):
        pattern = rf"[-+]?[1-9]\d{{0,2}}(?:[{_OTHER[mark]}' ]\d{{3}})+(?:[{mark}]\d*)?"
        grouped = text.str.fullmatch(pattern, na=False)
        text = text.mask(grouped, text.str.replace(f"[{_OTHER[mark]}' ]", "", regex=True))
        given.notes.append(f"Read {cells.name!r} with separators between the thousands.")
    number = rf"(?i)[-+]?(?:(?:\d+[{mark}]?\d*|[{mark}]\d+)(?:e[-+]?\d+)?|inf\w*)"
    bad = ~text.str.fullmatch(number) & text.notna()
    if bad.any() or (values := cast(text.str.replace(mark, "."), pa.float64())) is None:
        advice = "correct it, or if it means missing, name it with --na"
        raise bad_cell(cells, bad, f"is not a number with a decimal {_MARK_NAMES[mark]}; {advice}")
    return values


def _has(text: pd.Series, character: str) -> bool:
    return bool(text.str.contains(character, regex=False).any())


def _without_symbol(text: pd.Series) -> pd.Series:
    """Drop a currency or percent sign that every number has."""
    for symbol in "%$€£¥":
        if _has(text, symbol) and text.dropna().str.contains(symbol, regex=False).all():
            return text.str.replace(symbol, "").str.strip()
    return text


def _shown_mark(text: pd.Series) -> str | None:
    """The decimal mark of the first number that can be read in one way only."""
    telling = text[text.str.contains("[.,]", na=False) & ~text.str.fullmatch(_EITHER, na=False)]
    if telling.empty:
        return None
    cell = telling.iloc[0]
    last = max(".,", key=cell.rfind)
    return _OTHER[last] if cell.count(last) > 1 else last


def _likely_mark(text: pd.Series, usual: str) -> str:
    """Where the numbers fit both marks, the separator's custom may decide."""
    marked, mark = text.str.contains("[.,]", na=False), "," if _has(text, ",") else "."
    # Whole hundreds beside them suggest thousands. That and the custom must agree.
    if not marked.any() or (mark == usual) != text.str.fullmatch(r"[-+]?\d{3}", na=False).any():
        return usual
    doubt = f"may have a decimal {_MARK_NAMES[mark]} or a separator of thousands"
    advice = "say which mark is the decimal one, with --decimal . or --decimal ,"
    raise bad_cell(text, marked, f"{doubt}; {advice}")
