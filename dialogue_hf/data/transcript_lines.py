"""What each line of a pasted chat is: the opening of a message, more of one, a header or a banner."""

import re
import textwrap
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from dialogue_common.common_messages import SIDES, sender_key
from dialogue_common.common_processing import check_size

from .conventions import CONVENTIONS
from .senders import Senders, is_system

_DETAIL_WORDS = frozenset(CONVENTIONS["detail_words"])
_DAY = r"(?:\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|[A-Z][a-z]{2,8} \d{1,2},? \d{4}|\d{1,2} [A-Z][a-z]{2,8} \d{4})"
_CLOCK = r"\d{1,2}:\d{2}(?::\d{2}(?:\.\d+)?)?(?:\s?[AaPp]\.?\s?[Mm]\b\.?)?(?:Z| UTC| ?[+-]\d{2}:?\d{2})?"
_TIME = rf"(?:{_DAY}[,T ]{{1,2}})?{_CLOCK}"
_ELAPSED = r"(?:\d{1,3} ?(?:h|min|m|s)\s?){1,3}"
_STAMP = rf"(?:[\[(] ?(?:[\w ,./-]{{0,30}}?{_CLOCK}(?:, {_DAY})?|{_ELAPSED}) ?[\])]|{_TIME})"
_NAME = r"(?:~\s?)?(?P<name>[^\W\d][^:：]{0,79}?|\+?\d[\d\s()\u2011-]{6,20})"
_LINE = re.compile(
    rf"(?:(?P<before>{_STAMP})\s*+[-–|]?\s*+)?(?:\*\*|\[(?=[^\]:]+\]:))?{_NAME}(?:(?<![\w\]]\])\](?=:))?"
    rf"(?:(?: -)?\s*(?P<after>{_STAMP}))?(?:\*\*)?[:：](?!//)(?!(?<=\d:)\d)(?:\*\*)?(?P<text>.*)"
)
# A name and a time on a line of their own, as Slack, Discord and Teams show them.
_HEADINGS = [
    re.compile(rf"(?:\*\*)?{_NAME}(?:\*\*)?(?:,|\s[-–—|·•])?\s+(?:(?:Today|Yesterday),? )?(?:at )?{_STAMP}\s*"),
    re.compile(rf"{_STAMP}\s*(?:[-–—|]\s*)?{_NAME}\s*"),
]
_LONE_STAMP = re.compile(_STAMP)
_STAMPED = re.compile(rf"(?P<before>{_STAMP})\s*+[-–|]?\s*+(?P<text>.*)")
# After a time, a name may begin with anything.
_ANY_NAME = re.compile(
    rf"(?P<before>(?>{_STAMP}))\s*+[-–|]?\s*+(?:~\s?)?(?P<name>(?:[^\s:]++ ?){{1,4}})(?P<after>):(?P<text> .*)"
)
_HEADER, _BANNER = (re.compile(CONVENTIONS[key], re.IGNORECASE) for key in ("header_lines", "banners"))
_DIRECTION_MARKS = re.compile("[\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_PARTICLES = {"de", "da", "van", "von", "der", "den", "la", "del", "bin", "al", "from", "at"}


def _is_detail(label: str) -> bool:
    """Whether a label before a colon is a detail, such as `Order number`, and not a sender, such as `Tom Price`."""
    words = re.sub(r"\(.*\)$", "", label).split()
    found = [word.strip(".#").casefold() in _DETAIL_WORDS for word in words]
    return any(found) and (found[0] or sender_key(words[0]) in SIDES or not label.istitle())


def _is_name(label: str) -> bool:
    """Whether the words before a colon read as a sender, and not as the start of a sentence."""
    if re.search(r"\S@\S+\.\S", label):
        return len(label.split()) == 1 or label.endswith(">")
    words = re.sub(r"\(.*\)$", "", label).split()
    if not 0 < len(words) <= 4 or re.search(r"[!?，。/]", "".join(words)):
        return False
    return len(words) == 1 or all(not word[0].islower() or word in _PARTICLES for word in words)


@dataclass
class Opening:
    """A line that may open a message."""

    name: str
    text: str
    is_timed: bool


@dataclass
class Pasted:
    line: int
    sender: str  # empty where the line names none
    lines: list[str]
    is_header: bool = False  # or a banner: nobody in the chat wrote it

    @property
    def text(self) -> str:
        return "\n".join(self.lines).strip()


def _is_sender(name: str, senders: Senders) -> bool:
    return bool(senders.known(name)) or (_is_name(name) and not _is_detail(name))


def _heading(line: str, following: str, senders: Senders) -> Opening | None:
    """Read a line that has only a name and a time, or only a name above a line that has only a time."""
    if len(line) > 150 or line[:1].isspace():
        return None
    line = f"{line.rstrip()} {following.strip()}" if _LONE_STAMP.fullmatch(following.strip()) else line
    name = next((found["name"].strip() for form in _HEADINGS if (found := form.fullmatch(line))), "")
    is_named = name and name.split()[0].casefold() not in CONVENTIONS["day_words"] and not name.endswith(".")
    return Opening(name, "", True) if is_named and _is_sender(name, senders) else None


def _prefix(match: re.Match[str], senders: Senders, repeats: int) -> Opening | None:
    """Read the name before a line's colon."""
    name = match["name"].strip()
    if match["before"] or senders.known(name, True):
        opens = True
    elif _is_detail(name):  # `Model:` is a sender only where it keeps answering
        is_sentence = is_system(name) and len(re.findall(r"\b[a-z]+\b", match["text"])) > 2  # unlike `System: macOS`
        opens = is_sentence or (bool(senders.known(name)) and repeats > 1)
    else:
        opens = _is_sender(name, senders) or (not match["after"] and repeats > 1 and len(name.split()) <= 3)
    return Opening(name, match["text"].strip(), bool(match["before"] or match["after"])) if opens else None


def _openings(lines: list[str], senders: Senders) -> list[Opening | None]:
    """Return what opens a message on each line. Once a chat shows times, a line without one opens none."""
    matches = [_LINE.fullmatch(line) or _ANY_NAME.fullmatch(line) for line in lines]
    repeats = Counter(match["name"] for match in matches if match)
    found = [match and _prefix(match, senders, repeats[match["name"]]) for match in matches]
    headings = [_heading(line, following, senders) for line, following in pairwise([*lines, ""])]
    timed, headed = ([at for at, each in enumerate(kind) if each and each.is_timed] for kind in (found, headings))
    spoken = [each for each in found[: headed[0] if headed else 0] if each and not _names_someone(each.text)]
    if len(headed) > len(timed) and not spoken:
        found, timed = headings, headed
    for at in range(timed[0] if timed else 0):
        found[at] = None if _HEADER.fullmatch(lines[at]) else found[at]
    if len(timed) > 1 and not _is_mostly_untimed(found, timed):
        return [each if each and (each.is_timed or at < timed[0]) else None for at, each in enumerate(found)]
    if timed and not any(found[: timed[0]]):
        return [each if each and (each.is_timed or senders.known(each.name)) else None for each in found]
    return found


def _is_mostly_untimed(found: list[Opening | None], timed: list[int]) -> bool:
    """Whether the times belong to a pasted log, or to a few lines of a chat that opens without them."""
    before = [each for each in found[: timed[0]] if each]
    return any(not _names_someone(each.text) for each in before) and sum(map(bool, found)) - len(timed) >= len(timed)


def _names_someone(text: str) -> bool:
    """Whether this is a header's value, as in `Visitor: Kim Lee`, and nothing that was said."""
    return (
        not re.search(r"[.?!]$", text)
        and len(text.split()) <= 4
        and (text.istitle() or bool(re.search(r"[\d@]", text)))
    )


def _is_header(line: str) -> bool:
    label, colon, _ = line.partition(":")
    is_detail = colon and 0 < len(label.split()) <= 3 and (_is_detail(label) or is_system(label))
    return bool(is_detail or _HEADER.fullmatch(line) or _BANNER.fullmatch(line.strip(" .*")))


def _form_of_time(line: str) -> tuple[str, str] | None:
    """Return the punctuation of the time that opens a line, and the text after it."""
    found = _STAMPED.match(line)
    return (re.sub(r"[\w\s]", "", found["before"]), found["text"]) if found else None


def _is_banner(typed: str, opening: Opening | None, form: str | None) -> bool:
    """Whether a line is the program's notice: with the chat's form of time and no sender, or as WhatsApp marks it."""
    if opening:
        return bool(re.search(": ?\u200e", typed[:200]) and _BANNER.fullmatch(opening.text.strip(" .*")))
    stamped = _form_of_time(_DIRECTION_MARKS.sub("", typed[:300]))
    return bool(stamped and stamped[0] == form and _BANNER.fullmatch(stamped[1].strip(" .*")))


def _has_header(lines: list[str], openings: list[Opening | None], start: int) -> bool:
    """Whether all that stands above the first line with a time describes the chat, and nothing of it was said."""
    above, names = [each for each in openings[:start] if each], {each.name for each in openings[start:] if each}
    titles = [line.strip() for line, each in zip(lines[:start], openings, strict=False) if line.strip() and not each]
    is_evident = bool(titles) or any(each.text in names or "@" in each.text for each in above)
    is_said = any(
        re.search(r"[.?!。？！]$", line) and not (_is_header(line) or _STAMPED.match(line)) for line in titles
    )
    return is_evident and not is_said and all(_names_someone(each.text) for each in above)


def split_transcript(text: str, senders: Senders) -> list[Pasted]:
    """Return the messages, and the lines that nobody wrote. A line that opens no message continues the one above."""
    check_size([text])
    typed = textwrap.dedent(text.removeprefix("\ufeff").replace("\r\n", "\n")).splitlines()
    lines = [_DIRECTION_MARKS.sub("", line[:200]) + line[200:] for line in typed]
    openings = _openings(lines, senders)
    start = next((at for at, each in enumerate(openings) if each and each.is_timed), None)
    header_end = start if start is not None and _has_header(lines, openings, start) else 0
    form = None if start is None else (_form_of_time(lines[start]) or (None,))[0]
    pasted: list[Pasted] = []
    current: Pasted | None = None
    for at, (line, opening) in enumerate(zip(map(str.strip, lines), openings, strict=True)):
        if not line or (current and not any(current.lines) and _LONE_STAMP.fullmatch(line)):
            continue
        is_above = at < header_end or (current is None and not opening and _is_header(line))
        is_notice = opening and not opening.is_timed and is_system(opening.name) and not senders.known(opening.name)
        if is_above or is_notice or (start is not None and _is_banner(typed[at], opening, form)):
            pasted.append(Pasted(at + 1, "", [line], is_header=True))
        elif opening or current is None:
            pasted.append(
                current := Pasted(at + 1, opening.name if opening else "", [opening.text if opening else line])
            )
        else:
            current.lines.append(line)
    return pasted
