"""A support chat as people paste it: a line such as `customer: text` for each turn."""

import re
from typing import Any

COMMON_SENDERS = {
    **dict.fromkeys(("customer", "user", "client", "end-user", "end user", "end_user", "requester"), "customer"),
    **dict.fromkeys(("visitor", "客户", "顾客", "用户"), "customer"),
    **dict.fromkeys(("helpdesk", "help desk", "agent", "support", "assistant", "operator", "staff"), "helpdesk"),
    "客服": "helpdesk",
}


def read_transcript(text: str) -> dict[str, Any]:
    """Return a DialEval dialogue. A line that is indented, or names no sender, continues the turn above it."""
    turns: list[dict[str, Any]] = []
    for number, line in enumerate(text.removeprefix("\ufeff").splitlines(), 1):
        match = re.fullmatch(r"(\s*)([^\W\d][\w -]{0,19})[:：](?!//)(.*)", line)
        name = match[2].strip() if match else ""
        if match and name.casefold() in COMMON_SENDERS:
            turns.append({"sender": COMMON_SENDERS[name.casefold()], "utterances": [match[3].strip()]})
        elif match and not match[1]:
            raise ValueError(
                f"Line {number} has the unknown sender {name!r}. Write customer: or helpdesk:, "
                "or indent the line if it continues a turn."
            )
        elif line.strip():
            if not turns:
                raise ValueError(f"Line {number} names no sender. Start it with customer: or helpdesk:")
            turns[-1]["utterances"].append(line.strip())
    if not turns:
        raise ValueError("The chat is empty. Write a line such as customer: My phone is broken.")
    return {"turns": turns}
