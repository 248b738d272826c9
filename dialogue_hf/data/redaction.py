"""Masking e-mail addresses, phone numbers and card numbers. Names, addresses and other ids are not found."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import cache, lru_cache
from typing import Any

import phonenumbers
from stdnum import luhn

from .times import read_time

# A number without a country code is masked if it is valid in any of these.
REGIONS = ("US", "GB", "DE", "FR", "ES", "IT", "NL", "BR", "IN", "CN", "JP", "KR", "AU")
_EMAIL = re.compile(r"[\w.+'%-]{1,64}@[\w-]{1,63}(?:\.[\w-]{1,63}){1,8}")
# It looks ahead, so that a run of digits which fails the check does not hide a card that starts inside it.
_GAP = r"(?:[^\S\n]{1,3}|[^\S\n]?[./\u2010-\u2015\u2212\u200b\u00b7_-][^\S\n]?)"
_CARD = re.compile(rf"(?<!\d)(?=(\d{{13,19}}|\d{{4}}(?:{_GAP}\d{{4}}){{3}}|\d{{4}}{_GAP}\d{{6}}{_GAP}\d{{4,5}})(?!\d))")
# Seven or more digits, with what may stand before and between those of a phone number.
_DIGIT_RUN = re.compile(r"[+＋(\[]{0,2}[^\S\n]?\d(?:[\s()\[\]./\u2010-\u2015\u2212－-]{0,4}+\d){6,}+")
_NO_PHONE = re.compile(
    r"(?<![\d.+-])(?:(?:19|20)\d\d-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:[.,]\d{1,9})?)?)?"  # a time stamp
    r"|(?:[12]?\d?\d\.){3}[12]?\d?\d)(?![.-]?\d)"  # an IP address
)
_BESIDE = re.compile(r":\d\d|,? ?(?:x|ext\.?|extension) ?\d{1,6}|.", re.IGNORECASE)
KINDS = (
    "fixed_line", "mobile", "toll_free", "premium_rate", "shared_cost", "personal_number", "voip", "pager", "uan",
    "voicemail",
)  # fmt: skip
MOST_DIGITS, MOST_GROUPS = 21, 8  # in a phone number, with its prefixes
_DATE = re.compile(r"(?:\d\d?[./-]\d\d?[./-](?:19|20)?\d\d|(?:19|20)\d\d[./-]\d\d?[./-]\d\d?)(?: \d\d?)?")


def _masked(text: str, spans: Iterable[tuple[int, int]], mask: str) -> str:
    parts, done = [], 0
    for start, end in spans:
        if start >= done:
            parts += [text[done:start], mask]
        done = max(done, end)
    return "".join([*parts, text[done:]])


@cache
def _national_pattern(region: str) -> re.Pattern[str]:
    """Return what the digits of each number that is valid in a region match, by the library's own tables."""
    data: Any = phonenumbers.PhoneMetadata.metadata_for_region(region)
    kinds = [getattr(data, kind) for kind in KINDS]
    others = [data.general_desc] if data.main_country_for_code else []  # such as Canada's, beside those of the US
    numbers = "|".join(filter(None, (kind and kind.national_number_pattern for kind in kinds + others)))
    prefix = f"(?:{data.national_prefix_for_parsing})?" if data.national_prefix_for_parsing else ""
    return re.compile(rf"(?:{data.country_code})?{prefix}(?:{numbers})|(?:{data.international_prefix})\d{{7,15}}")


@lru_cache(4096)
def _phone_spans(text: str) -> list[tuple[int, int]]:
    """Return the phone numbers in one run of digits. The matcher is slow, so only likely regions are asked."""
    groups = [str(int(f"1{group[: MOST_DIGITS + 1]}"))[1:] for group in re.findall(r"\d+", text)]
    spans = ((start, end) for start in range(len(groups)) for end in range(start + 1, start + MOST_GROUPS + 1))
    numbers = {each for start, end in spans if 6 < len(each := "".join(groups[start:end])) <= MOST_DIGITS}
    found: list[tuple[int, int]] = []
    for region in REGIONS:
        is_international = region == REGIONS[0] and re.search("[+＋]", text)
        if is_international or any(map(_national_pattern(region).fullmatch, numbers)):
            matches = phonenumbers.PhoneNumberMatcher(text, region, max_tries=len(text))
            found += [(match.start, match.end) for match in matches if not _DATE.fullmatch(match.raw_string)]
            if not re.search(r"\d", _masked(text, sorted(found), "")):
                break
    return sorted(found)


def _apart(run: re.Match[str]) -> str:
    """Cut a table of numbers, which is too long to be searched as one, after each that could be a phone number."""
    return re.sub(r"(?<=\d{7})\s(?=\d{5})", ";", run[0]) if len(run[0]) > 3 * MOST_DIGITS else run[0]


def _phones(text: str) -> Iterator[tuple[int, int]]:
    searched = _NO_PHONE.sub(lambda found: "#" * len(found[0]), text)
    searched = _DIGIT_RUN.sub(_apart, searched.replace("\n", ";"))
    for run in _DIGIT_RUN.finditer(searched):
        # The matcher looks at what stands beside a number: a letter, a currency, a time's minutes or an extension.
        start, tail = max(0, run.start() - 1), _BESIDE.match(searched, run.end())
        for begin, end in _phone_spans(searched[start : tail.end() if tail else run.end()]):
            yield start + begin, start + end


def redact(text: str) -> str:
    text = _EMAIL.sub("[email]", text) if "@" in text else text
    if not re.search(r"\d\D{0,4}\d\D{0,4}\d", text) or isinstance(read_time(text), datetime):
        return text
    text = _masked(text, (m.span(1) for m in _CARD.finditer(text) if luhn.is_valid(re.sub(r"\D", "", m[1]))), "[card]")
    return _masked(text, _phones(text), "[phone]")
