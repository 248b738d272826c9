"""A preference pair in TRL's shapes, read as a dialogue and two candidates of which the first is right."""

import re
from collections.abc import Mapping
from itertools import takewhile
from typing import Any

from dialogue_common.common_messages import read_message
from dialogue_common.common_processing import MAX_TURNS, as_list, as_text, check_size

_SPEAKER = re.compile(r"(?:^|\n\n)(Human|Assistant):")  # a whole chat in one string, as in HH-RLHF


def _messages(value: Any, role: str, what: str) -> list[dict[str, str]]:
    """Return the messages that are turns. Bare text is one message from `role`."""
    if isinstance(value, str):
        check_size([value])
        opening, *rest = _SPEAKER.split(as_text(value, what))
        pairs = [(role, opening), *zip(rest[::2], rest[1::2], strict=True)]
        return [{"role": name, "content": text.strip()} for name, text in pairs if text.strip()]
    turns = [value] if isinstance(value, Mapping) else as_list(value, what, MAX_TURNS)
    read = [read_message(turn, f"message {number} of {what}") for number, turn in enumerate(turns, 1)]
    return [{"role": message.sender, "content": message.text} for message in read if not message.left_out]


def split_pair(prompt: Any, chosen: Any, rejected: Any) -> tuple[list[Any], list[str]]:
    """Return the dialogue and the two replies. Without a prompt, the dialogue is what both sides open with."""
    sides = [_messages(chosen, "assistant", "'chosen'"), _messages(rejected, "assistant", "'rejected'")]
    shared = 0
    while shared < min(map(len, sides)) and sides[0][shared] == sides[1][shared]:
        if all(len(side) == shared + 1 for side in sides):  # equal replies are still replies
            break
        shared += 1
    dialogue, replies = sides[0][:shared], [" ".join(turn["content"] for turn in side[shared:]) for side in sides]
    if prompt is not None:
        given = _messages(prompt, "user", "'prompt'")
        repeated = {turn["content"].strip() for turn in given} <= {turn["content"].strip() for turn in dialogue}
        return dialogue if repeated else given + dialogue, replies
    if not dialogue and isinstance(chosen, str):  # two texts that start alike: the prompt is their common words
        words = zip(*(reply.split(" ")[:-1] for reply in replies), strict=False)
        opening = " ".join(first for first, _ in takewhile(lambda pair: pair[0] == pair[1], words))
        return [opening], [reply[len(opening) :].strip() for reply in replies]
    return dialogue, replies
