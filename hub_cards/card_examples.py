"""The inputs that cards and the demo show. They are written for this purpose, so no training data is published."""

from typing import Any

REPLIES = {
    "en": {
        "dialogue": ["Shall we cycle to the beach?", "My bike has a flat tyre, but the tram goes there too."],
        "candidates": ["Good, get your bike.", "Then let's take the tram.", "A pity that no tram goes there."],
    },
    "zh": {
        "dialogue": ["我们骑车去海边吧？", "我的车胎没气了，不过电车也能到。"],
        "candidates": ["好，去骑你的车吧。", "那我们坐电车吧。", "可惜没有电车去那里。"],
    },
}
CHATS = {
    "en": [
        "My router keeps dropping the connection.",
        "Please update its firmware in the settings.",
        "It works. Thanks!",
    ],
    "zh": ["我的路由器总是掉线。", "请在设置里更新固件。", "好了，谢谢！"],
}
BANK = [
    "Please restart the router, and tell me if the connection returns.",
    "I am glad that it works. Thanks for writing to us!",
    "Your refund is on its way, and takes three to five days.",
    "Could you give me your order number?",
]


def example_for(task: str, language: str | None) -> dict[str, Any]:
    key = "zh" if (language or "").startswith("zh") else "en"
    if task == "response-selection":
        return REPLIES[key]
    senders = ("customer", "helpdesk")
    return {"turns": [{"sender": senders[index % 2], "utterances": [text]} for index, text in enumerate(CHATS[key])]}


def as_transcript(example: dict[str, Any]) -> str:
    if "dialogue" in example:
        return "\n".join(example["dialogue"])
    return "\n".join(f"{turn['sender']}: {turn['utterances'][0]}" for turn in example["turns"])
