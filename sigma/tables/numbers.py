"""Numbers as people write them: with a decimal comma, thousands marks, a currency sign or accountants' brackets."""

from __future__ import annotations

import re

from sigma.text import parse_number

CURRENCY = re.compile(r"(?:US|[ACR])?[$€£¥₹₩₽]")
_SIGN = "[-+\N{MINUS SIGN}]?"
_MONEY = f"(?:{CURRENCY.pattern})?"
_AMOUNT = re.compile(rf"(\()?({_SIGN}){_MONEY} ?({_SIGN})([\d.,' ]+?(?:[eE][-+]?\d+)?) ?{_MONEY}(?(1)\)|(-?))")
_GROUPED = re.compile(r"([1-9]\d{0,2}([.,' ])\d{3}(?:\2\d{3})*|[1-9]\d?(?:,\d\d)+,\d{3})(?!\2)([.,]\d+)?")
_PLAIN_MARKS = str.maketrans("\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}’", "   '")


def _cell(digits: str) -> re.Pattern[str]:
    """A pattern for cells that each stand between line breaks, and may have signs or a unit around their digits."""
    return re.compile(rf"\n(?:[^\w\n.,]|US|R(?=\$))*(?:{digits})[^\d\n.,]{{0,5}}(?=\n)")


AMBIGUOUS = _cell(r"[1-9]\d{0,2}([.,])\d{3}")
# With a point for D and a comma for G, such numbers are 0.125, 1,234.500, 1.25 and 1,234,567.
_SHOWING = r"(?:0?|\d{4,}|[1-9]\d{0,2}(?:[G'’ \xa0\u202f]\d{3})+)D\d+|\d+D(?:\d\d?|\d{4,})|\d{1,3}(?:G\d{3}){2,}"
_SHOWS_DECIMAL = {
    ".": _cell(_SHOWING.replace("D", r"\.").replace("G", ",") + r"|(?<=[^R][$£])\d+,\d{3}"),
    ",": _cell(_SHOWING.replace("D", ",").replace("G", r"\.")),
}


def decimal_marks(cells: str) -> set[str]:
    """The marks that some of the cells, which stand between line breaks, can only have as their decimal mark."""
    return {mark for mark, pattern in _SHOWS_DECIMAL.items() if pattern.search(cells)}


def read_number(text: str, decimal: str, thousands: str) -> float:
    """The number, or a ValueError that says why not. The marks decide only what could be either, as in 1.234."""
    if not AMBIGUOUS.match(f"\n{text}\n") and (number := parse_number(text.replace(",", "."))) is not None:
        return number
    match = _AMOUNT.fullmatch(text.translate(_PLAIN_MARKS))
    bracket, before, after, digits, behind = match.groups("") if match else [""] * 5
    either = AMBIGUOUS.match(f"\n{digits}\n")
    if either and either[1] not in decimal + thousands:
        whole, fraction = digits.replace(either[1], ""), digits.replace(",", ".")
        raise ValueError(f"could have a decimal mark or a thousands mark; write it as {whole}, or as {fraction}0")
    if (grouped := _GROUPED.fullmatch(digits)) and not (either and either[1] in decimal):
        digits = re.sub(r"\D", "", grouped[1]) + (grouped[3] or "")
    number = parse_number(("-" if bracket else "") + before + after + behind + digits.replace(",", "."))
    if number is None:
        raise ValueError("is a percentage; write 15% as 0.15 or as 15" if text.endswith("%") else "is not a number")
    return number
