"""A reranker's training data from several sources: labelled records and raw logs, with wrong replies made for them."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from dialogue_bert_hf.dialogues import read_dialogue
from dialogue_common.common_messages import MESSAGE_LISTS
from dialogue_common.common_processing import is_list, lower_keys
from irrgn_hf.context import is_instruction, read_background
from irrgn_hf.items import ANSWER_KEYS, SPEAKER_TAG, pick, read_grades, read_item, untagged
from irrgn_hf.labels import given_grades
from irrgn_hf.mutual import bare_text, dialogue_key

from ..data.options import TicketOptions
from ..data.plain import record_of
from ..data.records import Record, RecordFields, Source, read_records, source_name
from ..data.replies import has_candidates, read_replies
from ..data.tickets import read_tickets
from ..notices import logger
from .recipes import find_recipe, read_recipe
from .reply_logs import reply_places
from .splits import Split, whole_split
from .wrong_replies import KINDS, Exchange, WrongReplies

# A reply from the logs keeps so many turns before it, at random. Relevance shows in few, which cost less.
LOG_TURNS = (2, 3, 4, 6)
LOG_RECIPE = "chat_cpu"  # its `wrong_replies` are also the default for logs under any other recipe


class SyntheticFields(RecordFields):
    """A synthetic record, with the chat that it was made from."""

    chat: str
    is_synthetic: list[bool]  # for each candidate


@dataclass
class SourcedRecord(Record):
    """A record of one of the further sources."""

    source: str = ""
    is_log: bool = False


def chat_key(data: Any) -> str:
    return data.chat if isinstance(data, SyntheticFields) else dialogue_key(data)


def is_log(record: Record) -> bool:
    return isinstance(record, SourcedRecord) and record.is_log


def labelled_source(source: Source, encoding: str = "utf-8-sig") -> Split:
    name = source_name(source)
    return whole_split(
        name, (SourcedRecord(r.where, r.position, r.data, r.fault, name) for r in read_replies(source, encoding))
    )


def _chats(source: Source, options: TicketOptions) -> Iterator[tuple[Record | None, list[str], Sequence[int]]]:
    """Yield each chat as a record to rank, with its turns and the places of its replies."""
    if has_candidates(source, options.encoding):
        for record in read_replies(source, options.encoding):
            item = record.read(read_item)
            places = [at for at, side in enumerate(item.sides) if side == "helpdesk" or not item.senders[at]]
            yield record, item.turns, places
        return
    beside: dict[str, dict[str, Any]] = {}

    def without_instructions(source: Source) -> Iterator[Record]:
        for record in read_records(source):
            if isinstance(record.data, RecordFields) and not record.fault:
                found = record.read(lambda data: read_background(lower_keys(data, "a dialogue")))
                beside[record.where] = {"context": found.context, "system": found.instructions}
                for key, turns in record.data.items():
                    if str(key).strip().lower() in MESSAGE_LISTS and is_list(turns):
                        record.data[key] = [turn for turn in turns if not is_instruction(turn)]
            yield record

    for ticket in read_tickets(source, options, read=without_instructions):
        chat = ticket.read(lambda data: read_dialogue(data, False))
        whole = RecordFields(dialogue=chat.texts[:-1], candidates=chat.texts[-1:], **beside.get(ticket.where, {}))
        places = reply_places(chat)
        yield Record(ticket.where, ticket.position, whole) if places else None, chat.texts, places


def log_source(source: Source, options: TicketOptions) -> Split:
    """Make each of the helpdesk's turns the right reply to those before it. Without senders, every turn is one."""
    name, draw, first, unanswered, replies = source_name(source), random.Random(0), None, 0, 0
    found: dict[tuple[str, str], Record] = {}
    for whole, turns, places in _chats(source, options):
        if whole is None:
            unanswered += 1
            continue
        first, chat, texts = first or whole, whole.read(dialogue_key), list(map(untagged, turns))
        item = read_item(whole.data)
        for at in places:
            before = texts[max(0, at - draw.choice(LOG_TURNS)) : at]
            if bare_text(before) and bare_text([texts[at]]):
                data = SyntheticFields(
                    dialogue=before, candidates=[texts[at]], label=0, context=item.context, system=item.instructions
                )
                data.chat, replies = chat, replies + 1
                record = SourcedRecord(f"{whole.where}, turn {at + 1}", len(found), data, None, name, True)
                found.setdefault((bare_text(before[-1:]), bare_text([texts[at]])), record)
    if first is None or not found:
        raise ValueError(f"{name} has no turn in which the helpdesk replies. Name the staff with `helpdesk_senders=`.")
    if unanswered or replies > len(found):
        logger.info(
            f"{name}: left out {unanswered:,} chats with no reply, and {replies - len(found):,} repeated exchanges."
        )
    return Split(name, list(found.values()), first)


def _by_source(records: Sequence[Record]) -> dict[tuple[str, bool], list[Record]]:
    groups = defaultdict(list)
    for record in records:
        groups[getattr(record, "source", ""), is_log(record)].append(record)
    return groups


def even_sample(records: Sequence[Record], size: int | None, draw: random.Random) -> list[Record]:
    """Give each source an equal share, so that a corpus does not drown a user's few records."""
    groups, taken = sorted(_by_source(records).values(), key=len), list[Record]()
    for done, group in enumerate(groups):
        taken += draw.sample(group, min(len(group), ((size or len(records)) - len(taken)) // (len(groups) - done)))
    return taken if size and size < len(records) else list(records)


def _spelled_grades(data: Any) -> list[float] | None:
    fields = lower_keys(data, "a record")
    return given_grades(pick(fields, ANSWER_KEYS), fields, len(read_item(data).candidates))


def scale_grades(records: Sequence[Record]) -> None:
    """Make each source's top grade a perfect fit, as a plain right answer is."""
    for group in _by_source([record for record in records if not is_log(record)]).values():
        graded = [(record, grades) for record in group if (grades := record.read(_spelled_grades))]
        if (top := max((max(grades) for _, grades in graded), default=1)) > 1:
            for record, grades in graded:
                record.data = RecordFields(
                    lower_keys(record.data, "a record"), grades=[grade / top for grade in grades]
                )


def _exchange(data: Any) -> Exchange:
    item = read_item(data)
    grades = read_grades(data, len(item.candidates)) or [0.0] * len(item.candidates)
    right = [untagged(text) for text, grade in zip(item.candidates, grades, strict=True) if grade]
    return Exchange(chat_key(data), list(map(untagged, item.turns)), right)


def _with_replies(data: Any, maker: WrongReplies, kinds: Sequence[str], size: int) -> Any:
    item, exchange = read_item(data), _exchange(data)
    if (grades := read_grades(data, len(item.candidates))) is None:
        return data
    turns, own = item.turns, item.candidates
    made = maker.make(exchange, kinds, max(1, size - len(own)), list(map(untagged, own)))
    if tag := SPEAKER_TAG.match(own[0]):
        if maker.draw.random() < 0.5:  # a user's chats have no tags
            turns, own = exchange.turns, list(map(untagged, own))
        else:
            made = [f"{tag[0]} {text}" for text in made]
    rows = [*zip(own, grades, [False] * len(own), strict=True), *((text, 0.0, True) for text in made)]
    candidates, grades, is_synthetic = map(list, zip(*maker.draw.sample(rows, len(rows)), strict=True))
    fields = record_of(replace(item, turns=turns, candidates=candidates))
    filled = SyntheticFields(fields, id=data.get("id"), grades=grades)
    filled.chat, filled.is_synthetic = exchange.chat, is_synthetic
    return filled


def add_wrong_replies(
    records: Sequence[Record], pool: Sequence[Record], kinds: Sequence[str], size: int, draw: random.Random
) -> None:
    """Fill each record up to `size` candidates, and by one at least. Without `kinds`, only those from logs get any."""
    if unknown := sorted(set(kinds) - set(KINDS)):
        raise ValueError(f"`wrong_replies=` has {unknown[0]!r}. Use any of: {', '.join(KINDS)}.")
    pools = _by_source(pool)
    for (name, from_logs), group in _by_source(records).items():
        if chosen := kinds or (read_recipe(find_recipe(LOG_RECIPE))["wrong_replies"] if from_logs else ()):
            maker = WrongReplies([record.read(_exchange) for record in pools[name, from_logs]], draw)
            for record in group:
                record.data = record.read(lambda data: _with_replies(data, maker, chosen, size))  # noqa: B023


def compose(splits: dict[str, Split], script: Any, seed: int) -> None:
    """Sample the training records, keep out the dev chats, and make the wrong replies. In dev, only logs get any."""
    draw, train, dev = random.Random(seed), splits.get("train"), splits.get("dev")
    if train:
        unseen = {
            record.read(chat_key) for name in ("dev", "variant") if name in splits for record in splits[name].records
        }
        pool = [
            record
            for record in train.records
            if not isinstance(record, SourcedRecord) or record.read(chat_key) not in unseen
        ]
        if len(pool) < len(train.records):
            logger.info(
                f"{len(train.records) - len(pool):,} records are left out because their chat opens like a dev item's."
            )
        if not pool:
            raise ValueError(f"Every chat of {train.source} is in the dev set too. Give other training data.")
        train.records = [
            *even_sample([record for record in pool if not is_log(record)], script.max_train_samples, draw),
            *even_sample([record for record in pool if is_log(record)], script.max_log_samples, draw),
        ]
        available = _by_source(pool)
        for key, group in _by_source(train.records).items():
            what = "replies in the logs" if key[1] else "labelled records"
            logger.info(
                f"Training takes {len(group):,} of the {len(available[key]):,} {what} of {key[0] or train.source}."
            )
        add_wrong_replies(train.records, pool, script.wrong_replies or (), script.num_candidates, draw)
    if dev:
        logs = [record for record in dev.records if is_log(record)]
        add_wrong_replies(logs, logs, script.wrong_replies or (), script.num_candidates, random.Random(0))
