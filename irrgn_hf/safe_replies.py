"""Safe replies, such as "Could you repeat that?": worse than a fitting reply, but better than a wrong one."""

import re
from collections.abc import Sequence

from dialogue_common.common_processing import single_spaced

# A request to repeat. It matches all of MuTual-plus's safe replies, and one other option of its dev set.
SAFE_REPLY_PATTERN = (
    r"(?:not|n['’]t) (?:quite )?(?:catch|follow|hear|understand)\b.{0,60}\b(?:repeat|again|slow)"
    r"|could you repeat (?:that|the question)"
)


def compile_pattern(pattern: str | None) -> re.Pattern[str]:
    try:
        compiled = re.compile(SAFE_REPLY_PATTERN if pattern is None else pattern, re.IGNORECASE)
    except re.error as error:
        raise ValueError(f"safe_reply_pattern is no regular expression: {error}. Escape it with a backslash.") from None
    if compiled.search(""):
        raise ValueError("safe_reply_pattern matches every reply. Give words that only a safe reply has.")
    return compiled


def find_safe(candidates: Sequence[str], pattern: str | None = None) -> list[bool]:
    """Return whether each candidate is a safe reply."""
    search = compile_pattern(pattern).search
    return [bool(search(single_spaced(text))) for text in candidates]
