"""Logs that a tiny random encoder can learn: each question has one right reply."""

import random

ANSWERS = {
    "i lost my hat": "a red hat is here",
    "my phone is broken": "the phone is fixed",
    "where is my car": "the blue car is found",
    "help": "yes i help you",
    "my key": "no key",
}
BANK = list(ANSWERS.values())
UNUSUAL = "thanks"  # its reply is a new one each time, and in no bank


def chat(*texts):
    return [{"role": ("user", "assistant")[number % 2], "content": text} for number, text in enumerate(texts)]


def logs(count=200):
    draw, found = random.Random(0), []
    for number in range(count):
        questions = draw.choices([*ANSWERS, UNUSUAL], k=4)
        texts = [text for asked in questions for text in (asked, ANSWERS.get(asked, f"code {draw.random():.6f}"))]
        found.append({"id": number, "messages": chat(*texts)})
    return found
