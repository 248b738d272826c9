"""A chat as people paste it: a line such as `Agent: text` or `[10:32] Maria: text` opens each message."""

import re
import textwrap
from collections import Counter
from typing import Any

from dialogue_common.common_messages import SIDES, sender_key
from dialogue_common.common_processing import check_size

from .conventions import CONVENTIONS
from .options import TicketOptions
from .senders import Message, Senders, make_turns, unknown_senders

COMMON_SENDERS = SIDES
_DETAIL_WORDS = frozenset(CONVENTIONS["detail_words"])
_DAY = r"(?:\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|[A-Z][a-z]{2,8} \d{1,2},? \d{4}|\d{1,2} [A-Z][a-z]{2,8} \d{4})"
_CLOCK = r"\d{1,2}:\d{2}(?::\d{2}(?:\.\d+)?)?(?:\s?[AaPp]\.?[Mm]\.?)?(?:Z| UTC| ?[+-]\d{2}:?\d{2})?"
_TIME = rf"(?:{_DAY}[,T ]{{1,2}})?{_CLOCK}"
_STAMP = rf"(?:[\[(][\w ,./-]{{0,30}}?{_CLOCK}[\])]|{_TIME})"
_LINE = re.compile(
    rf"(?:(?P<before>{_STAMP})\s*[-–|]?\s*)?(?:\*\*|\[(?=[^\]:]+\]:))?"
    r"(?P<name>[^\W\d][^:：]{0,79}?|\+?\d[\d ()-]{6,20})(?:(?<![\w\]]\])\](?=:))?"
    rf"(?:(?: -)?\s*(?P<after>{_STAMP}))?(?:\*\*)?[:：](?!//)(?!(?<=\d:)\d)(?:\*\*)?(?P<text>.*)"
)
_PARTICLES = {"de", "da", "van", "von", "der", "den", "la", "del", "bin", "al", "from", "at"}


def _side_in(name: str) -> str | None:
    """Return the side of a name such as `Agent Maria` by its first word, unless another word names the other side."""
    sides = [SIDES.get(sender_key(part)) for part in name.split()]
    return sides[0] if len(set(sides) - {None}) == 1 else None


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


def _opens_message(match: re.Match[str], senders: Senders, repeats: int, timed: bool) -> bool:
    name = match["name"].strip()
    if match["before"] or senders.known(name, True):
        return True
    if _is_detail(name):  # `Model:` is a sender only where it keeps answering
        return bool(senders.known(name)) and repeats > 1
    if senders.known(name) or match["after"]:
        return bool(senders.known(name)) or _is_name(name)
    return not timed and (_is_name(name) or (repeats > 1 and len(name.split()) <= 3))


def split_transcript(text: str, senders: Senders) -> list[tuple[int, str, list[str]]]:
    """Return each message's line number, sender and lines. Lines before the first sender have the sender ''.

    A line that is indented, or names no sender, continues the message above it. Where the first message has a time,
    so must a line with an unknown sender.
    """
    check_size([text])
    lines = textwrap.dedent(text.removeprefix("\ufeff").replace("\r\n", "\n")).splitlines()
    matches = [_LINE.fullmatch(line) for line in lines]
    repeats = Counter(match["name"] for match in matches if match)
    messages: list[tuple[int, str, list[str]]] = []
    timed = False
    for number, (line, match) in enumerate(zip(lines, matches, strict=True), 1):
        if match and _opens_message(match, senders, repeats[match["name"]], timed):
            if not any(sender for _, sender, _ in messages[:2]):
                timed = bool(match["before"] or match["after"])
            messages.append((number, match["name"].strip(), [match["text"].strip()]))
        elif line.strip():
            if not messages:
                messages.append((number, "", []))
            messages[-1][2].append(line.strip())
    return messages


def transcript_messages(text: str, senders: Senders) -> list[Message]:
    """Return the messages, each on its side. A sender whose side is not known is an error, never a guess."""
    messages = []
    for number, name, lines in split_transcript(text, senders):
        if not name:
            raise ValueError(f"Line {number} names no sender. Start it with customer: or helpdesk:")
        side = senders.side(name, _side_in(name))
        if side is None:
            raise ValueError(f"Line {number} has the {unknown_senders([name])} If it continues a turn, indent it.")
        messages.append(Message(name, side, "\n".join(lines).strip()))
    if not messages:
        raise ValueError("The chat is empty. Write a line such as customer: My phone is broken.")
    return messages


def transcript_chat(text: str) -> list[dict[str, str]] | None:
    """Return a ranking record's dialogue as chat messages, or `None` if its lines do not name their senders."""
    senders = Senders(TicketOptions())
    messages = split_transcript(text, senders)
    names = [name for _, name, _ in messages]
    if not names or not names[0] or re.fullmatch(r"[mfw] ?(; ?[mfw])?", names[0], re.IGNORECASE):
        return None  # MuTual's tags stay in the text, as they are in its candidates
    if len(names) == 1 and not senders.known(names[0]):
        return None
    return [{"role": name, "content": "\n".join(lines).strip()} for _, name, lines in messages]


def read_transcript(text: str, options: TicketOptions | None = None) -> dict[str, Any]:
    """Return a DialEval dialogue, with each line of a message as an utterance."""
    senders = Senders(options or TicketOptions())
    turns = make_turns(transcript_messages(text, senders), senders.merge)
    return {"turns": [{**turn, "utterances": "\n".join(turn["utterances"]).split("\n")} for turn in turns]}
