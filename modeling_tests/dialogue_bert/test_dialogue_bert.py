import copy

import pytest
import torch
from tiny import DIALOGUES, make_model, make_pipeline

from dialogue_bert_hf.dialogues import read_dialogue
from dialogue_bert_hf.schemes import infer_labels


def chat(*texts, first=0):
    roles = ("user", "assistant")
    return {"turns": [{"role": roles[(first + index) % 2], "content": text} for index, text in enumerate(texts)]}


def tokens(processor, record):
    return [" ".join(processor.tokenizer.convert_ids_to_tokens(row)) for row in processor.encode(record)["input_ids"]]


def test_segments_follow_the_sender_and_not_the_turns_parity():
    processor = make_model("nugget")[1]
    assert tokens(processor, DIALOGUES[2]) == ["[CLS] help [SEP] [CLS] a red car [SEP] [CLS] where [SEP] [CLS] [SEP]"]
    assert processor.encode(DIALOGUES[2])["token_type_ids"] == [[0] * 8 + [1] * 3 + [0] * 2]


def test_xlnet_has_its_summary_token_last():
    processor = make_model("nugget", "xlnet", encoding_level="sentence")[1]
    assert tokens(processor, chat("help", "yes")) == ["▁help <sep> <cls>", "▁yes <sep> <cls>"]
    assert processor.encode(chat("help", "yes"))["turn_ids"] == [[-1, -1, 0], [-1, -1, 1]]


@pytest.mark.parametrize("family", ["bert", "roberta", "xlm-roberta", "deberta-v2", "xlnet"])
def test_every_encoder_can_tell_who_speaks(family):
    model, processor = make_model("quality", family)
    if model.role_embedding is not None:
        torch.nn.init.normal_(model.role_embedding.weight)
    logits = model(**processor([chat("help"), chat("help", first=1)])).logits
    assert (logits[0] - logits[1]).abs().max() > 1e-3


@pytest.mark.parametrize(
    ("level", "layers", "sees_context"), [("sentence", 0, False), ("sentence", 1, True), ("dialogue", 0, True)]
)
def test_only_the_sentence_level_baseline_ignores_context(level, layers, sees_context):
    pipe = make_pipeline("nugget", encoding_level=level, num_turn_layers=layers)
    one, other = (pipe(chat("help", reply))[0]["probabilities"] for reply in ("yes", "a red car"))
    assert (one != pytest.approx(other, abs=1e-5)) == sees_context


@pytest.mark.parametrize("pooling", ["cls", "mean"])
def test_a_long_dialogue_is_encoded_in_windows_of_whole_turns(pooling):
    pipe = make_pipeline("nugget", max_length=16, turn_pooling=pooling)
    record = chat(*["my red hat"] * 999, "no " * 50)
    rows = tokens(pipe.processor, record)
    assert rows[:-1] == [" ".join(["[CLS] my red hat [SEP]"] * 3)] * 333
    assert [turn["truncated"] for turn in pipe(record)] == [False] * 999 + [True]


@pytest.mark.parametrize("changed", [0, 150, 299])
def test_every_turn_counts_toward_quality(changed):
    model, processor = make_model("quality", max_length=16)
    texts = ["my red hat"] * 300
    before = model(**processor(chat(*texts))).logits
    texts[changed] = "phone is broken"
    assert (model(**processor(chat(*texts))).logits - before).abs().max() > 1e-5


def test_the_quality_pipeline_warns_when_it_cuts_a_turn():
    with pytest.warns(UserWarning, match="only its start"):
        make_pipeline("quality", max_length=16)(chat("no " * 50))


def test_a_role_without_labels_gets_null():
    customer, helpdesk = make_pipeline("nugget", customer_labels=[], helpdesk_labels=["O", "X"])(chat("help", "yes"))
    assert customer == {"sender": "customer", "label": None, "probabilities": {}, "truncated": False}
    assert list(helpdesk["probabilities"]) == ["O", "X"]
    assert sum(helpdesk["probabilities"].values()) == pytest.approx(1)
    assert helpdesk["probabilities"][helpdesk["label"]] >= 0.5


def test_each_criterion_has_its_own_scale():
    result = make_pipeline("quality", criteria=["stars", "ok"], scales=[[5, 4, 3, 2, 1], [1, 0]])(chat("help"))
    assert [list(entry["probabilities"]) for entry in result.values()] == [["5", "4", "3", "2", "1"], ["1", "0"]]
    assert sum(result["ok"]["probabilities"].values()) == pytest.approx(1)
    assert result["ok"]["expected"] == pytest.approx(result["ok"]["probabilities"]["1"])


def test_the_loss_is_cross_entropy_against_the_annotators_who_labelled_a_turn():
    model, processor = make_model("nugget")
    votes = [["CNUG0", None, None], ["CNUG0", "HNaN", None], ["CNaN", None, None]]
    record = {**chat("help", "yes", "no"), "annotations": [{"nugget": labels} for labels in votes]}
    output = model(**processor(record))
    customer, helpdesk = output.logits[0, 0, :4].log_softmax(0), output.logits[0, 1, 4:].log_softmax(0)
    torch.testing.assert_close(output.loss, -(2 / 3 * customer[0] + 1 / 3 * customer[3] + helpdesk[2]) / 2)
    assert model(**processor({**record, "annotations": [{"nugget": [None] * 3}]})).loss == 0


@pytest.mark.parametrize("kind", ["nugget", "quality"])
def test_a_dialogue_as_people_type_it_reads_as_the_clean_one(kind):
    processor = make_model(kind)[1]
    typed = {
        "Turns": [
            {"role": "system", "content": "help"},
            {"Sender": " HelpDesk", "utterances": "yes"},
            {"role": "User", "content": "i lost my key"},
        ],
        "annotations": [{"nugget": ["hnan", " CNUG0"], "quality": {"a": "-2", "S": "−1", "E": -2.0}}],
    }
    assert processor.encode(typed) == processor.encode(DIALOGUES[1])


@pytest.mark.parametrize(
    ("kind", "spoil", "message"),
    [
        ("nugget", lambda d: d["turns"][1].update(sender="bot"), "turn 2 has the unknown sender 'bot'. Set"),
        ("nugget", lambda d: d["turns"][1].pop("utterances"), "turn 2 has no 'utterances'"),
        ("nugget", lambda d: d["annotations"][0]["nugget"].pop(), "2 nugget labels for 3 turns. Give"),
        ("nugget", lambda d: d["annotations"][0].update(nugget=["HNUG"] * 3), "'HNUG'.*`customer_labels=`"),
        ("quality", lambda d: d["annotations"][0]["quality"].update(S=3), "S score 3 is off the scale -2 to 2"),
        ("quality", lambda d: d["annotations"][0]["quality"].update(S=1.5), "1.5.*whole number"),
        ("quality", lambda d: d.update(turns=[]), "no turns. Write"),
        ("quality", lambda d: d.update(turns="hello"), "must be a list"),
        ("quality", lambda d: d.update(turns=d["turns"] * 4000), "limit is 10,000"),
    ],
)
def test_a_bad_dialogue_is_named_with_its_remedy(kind, spoil, message):
    record = copy.deepcopy(DIALOGUES[0])
    spoil(record)
    with pytest.raises(ValueError, match=f"record 'a': .*{message}"):
        make_model(kind)[1](record)


def test_labels_come_from_the_data_in_dch2s_order_where_they_are_dch2s():
    assert infer_labels(map(read_dialogue, DIALOGUES))["customer"] == ["CNUG0", "CNUG", "CNUG*", "CNaN"]
    own = {**chat("a", "b", "c", "d", "e"), "annotations": [{"nugget": ["ask", None, "Ask", None, "Ask"]}]}
    assert infer_labels([read_dialogue(own)]) == {"customer": ["Ask"], "helpdesk": []}
