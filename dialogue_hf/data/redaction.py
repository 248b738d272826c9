"""Masking e-mail addresses, phone numbers and card numbers. Names, addresses and other ids are not found."""

import re
from datetime import datetime

import phonenumbers
from stdnum import luhn

from .times import read_time

# A number without a country code is masked if it is valid in any of these.
REGIONS = ("US", "GB", "DE", "FR", "ES", "IT", "NL", "BR", "IN", "CN", "JP", "KR", "AU")
_EMAIL = re.compile(r"[\w.+'%-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}")
_CARD = re.compile(r"(?<!\d)(?:\d{13,19}|\d{4}(?:[ .-]\d{4}){3}|\d{4}[ .-]\d{6}[ .-]\d{4,5})(?!\d)")
_MANY_DIGITS = re.compile(r"\d(?:[\s()./-]{0,3}\d){6}")


def redact(text: str) -> str:
    text = _EMAIL.sub("[email]", text) if "@" in text else text
    if not _MANY_DIGITS.search(text) or isinstance(read_time(text), datetime):
        return text
    text = _CARD.sub(lambda match: "[card]" if luhn.is_valid(re.sub(r"\D", "", match[0])) else match[0], text)
    for region in REGIONS:
        for match in reversed(list(phonenumbers.PhoneNumberMatcher(text, region, max_tries=len(text)))):
            text = f"{text[: match.start]}[phone]{text[match.end :]}"
    return text
