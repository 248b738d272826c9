"""A chat as people paste it: a line such as `Agent: text` or `[10:32] Maria: text` opens each message."""

import re
from typing import Any

from dialogue_common.common_messages import SIDES, sender_key

from .options import TicketOptions
from .senders import IGNORE, Message, Senders, is_bot, is_system, make_turns, unknown_senders
from .transcript_lines import split_transcript

COMMON_SENDERS = SIDES


def _side_in(name: str) -> str | None:
    """Return the side of a name such as `Agent Maria` by its first word, unless another word names the other side."""
    sides = [SIDES.get(sender_key(part)) for part in name.split()]
    return sides[0] if len(set(sides) - {None}) == 1 else None


def transcript_messages(text: str, senders: Senders) -> list[Message]:
    """Return the messages, each on its side. A sender whose side is not known is an error, never a guess."""
    messages = []
    for each in split_transcript(text, senders):
        if each.is_header or (is_system(each.sender) and not senders.known(each.sender)):
            messages.append(Message(each.sender, IGNORE, each.text, left_out="headers"))
        elif not each.sender:
            raise ValueError(f"Line {each.line} names no sender. Start it with customer: or helpdesk:")
        elif side := senders.side(each.sender, "helpdesk" if is_bot(each.sender) else _side_in(each.sender)):
            messages.append(Message(each.sender, side, each.text))
        else:
            raise ValueError(
                f"Line {each.line} has the {unknown_senders([each.sender])} If it continues a turn, indent it."
            )
    if not messages:
        raise ValueError("The chat is empty. Write a line such as customer: My phone is broken.")
    if all(message.left_out for message in messages):
        raise ValueError("Line 1 names no sender. Start it with customer: or helpdesk:")
    return messages


def transcript_chat(text: str) -> list[dict[str, str]] | None:
    """Return a ranking record's dialogue as chat messages, or `None` if its lines do not name their senders."""
    senders = Senders(TicketOptions())
    pasted = split_transcript(text, senders)
    spoken = [each for each in pasted if not each.is_header]
    if not spoken or not spoken[0].sender or re.fullmatch(r"[mfw] ?(; ?[mfw])?", spoken[0].sender, re.IGNORECASE):
        return None  # MuTual's tags stay in the text, as they are in its candidates
    if len(spoken) == 1 and not senders.known(spoken[0].sender):
        return None
    header = "\n".join(each.text for each in pasted if each.line < spoken[0].line)
    return [{"role": "system", "content": header}] * bool(header) + [
        {"role": e.sender, "content": e.text} for e in spoken
    ]


def read_transcript(text: str, options: TicketOptions | None = None) -> dict[str, Any]:
    """Return a DialEval dialogue, with each line of a message as an utterance."""
    senders = Senders(options or TicketOptions())
    turns = make_turns(transcript_messages(text, senders), senders.merge)
    return {"turns": [{**turn, "utterances": "\n".join(turn["utterances"]).split("\n")} for turn in turns]}
