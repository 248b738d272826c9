"""Masking e-mail addresses, phone numbers and card numbers. Names, addresses and other ids are not found."""

import re
from collections.abc import Iterable
from datetime import datetime

import phonenumbers
from stdnum import luhn

from .times import read_time

# A number without a country code is masked if it is valid in any of these.
REGIONS = ("US", "GB", "DE", "FR", "ES", "IT", "NL", "BR", "IN", "CN", "JP", "KR", "AU")
_EMAIL = re.compile(r"[\w.+'%-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}")
# It looks ahead, so that a run of digits which fails the check does not hide a card that starts inside it.
_CARD = re.compile(r"(?<!\d)(?=(\d{13,19}|\d{4}(?:[ .-]\d{4}){3}|\d{4}[ .-]\d{6}[ .-]\d{4,5})(?!\d))")
_MANY_DIGITS = re.compile(r"\d(?:[\s()./-]{0,3}\d){6}")
_DATE = re.compile(r"(?:\d\d?[./-]\d\d?[./-](?:19|20)?\d\d|(?:19|20)\d\d[./-]\d\d?[./-]\d\d?)(?: \d\d?)?")


def _masked(text: str, spans: Iterable[tuple[int, int]], mask: str) -> str:
    parts, done = [], 0
    for start, end in spans:
        if start >= done:
            parts += [text[done:start], mask]
        done = max(done, end)
    return "".join([*parts, text[done:]])


def redact(text: str) -> str:
    text = _EMAIL.sub("[email]", text) if "@" in text else text
    if not _MANY_DIGITS.search(text) or isinstance(read_time(text), datetime):
        return text
    text = _masked(text, (m.span(1) for m in _CARD.finditer(text) if luhn.is_valid(re.sub(r"\D", "", m[1]))), "[card]")
    for region in REGIONS:
        found = phonenumbers.PhoneNumberMatcher(text, region, max_tries=len(text))
        text = _masked(text, ((m.start, m.end) for m in found if not _DATE.fullmatch(m.raw_string)), "[phone]")
    return text
