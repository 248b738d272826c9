import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny import ITEMS, ROOT, make_model, make_pipeline

from dialogue_hf.data.records import read_records
from irrgn_hf.items import option_index, option_letter, read_answer, read_item, restore_spacing, split_dialogue
from irrgn_hf.layouts import Layouts

GOOD = {"id": "x7", "dialogue": ["hi"], "candidates": ["a", "b"]}


@pytest.mark.parametrize(
    ("text", "turns"),
    [
        ("m : hi , tom . f : hello .", ["m : hi , tom .", "f : hello ."]),
        ("M: At 8 p.m: fine? F: I am: glad.", ["M: At 8 p.m: fine?", "F: I am: glad."]),
        ("m ; f : what ? m ; f : this .", ["m ; f : what ?", "m ; f : this ."]),
        ("M;F: What? M;F: This.", ["M;F: What?", "M;F: This."]),
        ("m : or something.f : what ?", ["m : or something.", "f : what ?"]),
        ("Use drive f: please\r\n\r\nWhy?", ["Use drive f: please", "Why?"]),
    ],
)
def test_a_string_splits_into_turns(text, turns):
    assert split_dialogue(text) == turns


def test_spacing_is_restored_and_ordinary_text_is_left_alone():
    assert restore_spacing("m : i do n't know , it 's $ 5 ( or so ) ...") == "m: i don't know, it's $5 (or so)..."
    plain = "Rename it to .env, or 'save' it :) for .5 seconds."
    assert restore_spacing(plain) == plain


def test_every_shape_of_dialogue_gives_the_same_ranking():
    pipe, candidates = make_pipeline("irrgn"), ["red", "", "red"]
    expected = pipe({"dialogue": ["m : my hat", "f : where"], "candidates": candidates})
    chat = [
        {"role": "System", "content": "help"},
        {"role": "user", "content": "m : my hat"},
        {"role": "assistant", "content": [{"type": "text", "text": "f : where"}]},
    ]
    assert pipe({"dialogue": chat, "candidates": candidates}) == expected
    assert pipe({"Article": "m : my hat f : where", "options": candidates, "answers": "not read"}) == expected
    assert sorted(entry["index"] for entry in expected) == [0, 1, 2]
    assert sum(entry["score"] for entry in expected) == pytest.approx(1)
    assert [entry["logit"] for entry in expected] == sorted((entry["logit"] for entry in expected), reverse=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dialogue": []}, "dialogue is empty"),
        ({"dialogue": " "}, "dialogue is empty"),
        ({"dialogue": [{"role": "system", "content": "x"}]}, "dialogue is empty"),
        ({"dialogue": [{"role": "user"}]}, "turn 1 needs 'role' and 'content'"),
        ({"dialogue": ["\ud83d"]}, "half of a character"),
        ({"dialogue": ["a"] * 10_001}, "limit is 10,000"),
        ({"dialogue": ["a" * 5_000_001]}, "limit is 5,000,000"),
        ({"candidates": []}, "candidate list is empty"),
        ({"candidates": "ab"}, "must be a list, not str"),
        ({"candidates": ["a", None]}, "candidate 2 must be a string"),
        ({"candidates": ["a"] * 10_001}, "limit is 10,000"),
        ({"candidates": None}, "no 'candidates'"),
        ({"options": ["c"]}, "both 'candidates' and 'options'"),
        *(({"answers": answer}, "names none of its 2 options") for answer in ("C", 2, -1, True, "A,C", 0.5)),
    ],
)
def test_a_bad_record_is_named_with_its_remedy(change, message):
    with pytest.raises(ValueError, match=f"record 'x7': .*{message}"):
        make_model("irrgn")[1]([GOOD, {**GOOD, **change}])


@pytest.mark.parametrize(("answer", "index"), [("B", 1), (" b ", 1), (0, 0), ("1", 1), (1.0, 1), (" ", None)])
def test_answers_are_letters_or_indices(answer, index):
    assert read_answer({"answers": answer}, 2) == index


def test_letters_name_any_number_of_options():
    assert [option_letter(index) for index in (0, 25, 26, 702)] == ["A", "Z", "AA", "AAA"]
    assert all(option_index(option_letter(index)) == index for index in range(10_000))


def test_a_batch_is_padded_to_its_longest_item():
    processor = make_model("irrgn", layout="joint")[1]
    batch = processor(ITEMS)
    assert batch["input_ids"].shape[-1] == batch["attention_mask"].sum(-1).max()
    row = processor.tokenizer.convert_ids_to_tokens(processor(ITEMS[1])["input_ids"][0, 0])
    assert " ".join(row) == "[CLS] help [SEP] [CLS] no [SEP] [CLS] yes i help you [SEP]"


def test_shared_restarts_positions_after_the_dialogue():
    features = make_model("irrgn", layout="shared")[1].encode(ITEMS[1])
    assert features["position_ids"] == [[0, 1, 2, 0, 3, 4, 0, 3, 4, 5, 6, 7]]
    assert features["block_ids"] == [[0, 0, 0, 1, 1, 1, 2, 2, 2, 2, 2, 2]]


@given(
    st.sampled_from(["joint", "pairs", "shared"]),
    st.lists(st.integers(0, 70), min_size=1, max_size=12),
    st.lists(st.integers(0, 70), min_size=1, max_size=4),
    st.integers(2, 64),
)
def test_cutting_keeps_the_newest_turn_and_every_option_and_says_so(layout, turn_sizes, option_sizes, dialogue_limit):
    turns = [[100 + index] * size for index, size in enumerate(turn_sizes)]
    options = [[200 + index] * size for index, size in enumerate(option_sizes)]
    placed = getattr(Layouts(1, 2, 0, 2, 64, dialogue_limit, 0), layout)(turns, options)
    for row in placed.rows:
        assert (max(row["position_ids"]) + 1 if layout == "shared" else len(row["input_ids"])) <= 64
    kept = [token for token in placed.rows[0]["input_ids"] if 100 <= token < 200]
    whole = [token for turn in turns for token in turn]
    assert kept == whole[len(whole) - len(kept) :]
    assert not turns[-1] or turns[-1][0] in kept
    for index, size in enumerate(option_sizes):
        count = sum(row["input_ids"].count(200 + index) for row in placed.rows)
        assert count >= min(size, 1)
        assert placed.truncated[index] == (count < size or kept != whole or placed.kept_turns < len(turns))


def test_joint_refuses_too_many_candidates_and_the_other_layouts_take_them():
    record = {"dialogue": ["hi"], "candidates": ["a red hat"] * 1200}
    with pytest.raises(ValueError, match="'pairs' or 'shared'"):
        make_pipeline("irrgn", layout="joint")(record)
    for layout in ("pairs", "shared"):
        ranking = make_pipeline("irrgn", layout=layout)(record)
        assert [entry["score"] for entry in ranking] == pytest.approx([1 / 1200] * 1200, rel=1e-3)


@pytest.mark.parametrize("corpus", ["mutual", "mutual_plus"])
def test_every_item_of_the_real_corpus_loads_with_all_its_text(corpus):
    if not (ROOT / "data" / corpus).is_dir():
        pytest.skip(f"data/{corpus} is absent")
    for split in ("train", "dev", "test"):
        records = list(read_records(ROOT / "data" / corpus / split))
        assert len(records) == len(list((ROOT / "data" / corpus / split).iterdir()))
        for record in records:
            turns = record.read(read_item).turns
            assert "".join(turns).replace(" ", "") == record.data["article"].replace(" ", "")
            assert (read_answer(record.data, 4) is None) == (split == "test")


@pytest.mark.parametrize("layout", ["joint", "pairs", "shared"])
def test_blank_turns_neither_swell_the_graph_nor_crowd_out_the_text(layout):
    processor = make_model("irrgn", layout=layout)[1]
    features = processor.encode({"dialogue": [""] * 9000 + ["my red hat", ""], "candidates": ["no " * 500]})
    assert len(features["utterance_mask"]) < 130
    assert "my red hat" in processor.tokenizer.decode(features["input_ids"][0])
