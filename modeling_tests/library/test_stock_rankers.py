"""Other people's rankers: a classifier with one logit."""

import pytest
import torch
from tiny import ITEMS, approx, make_tokenizer, read_lines, save_encoder, write_lines
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer, PreTrainedTokenizerFast

import dialogue_hf as dhf

TEMPLATE = "{% for m in messages %}<s>{{ m.role }}: {{ m.content }}</s>{% endfor %}"
STRICT = "{% if messages[0].role != 'user' %}{{ raise_exception('Begin with the user.') }}{% endif %}" + TEMPLATE
CHAT = [{"role": "system", "content": "be kind"}, {"role": "user", "content": "my key"}]


def save_reward_model(folder, template=TEMPLATE, pad_token_id=None):
    torch.manual_seed(0)
    backend = make_tokenizer("roberta").backend_tokenizer
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, bos_token="<s>", eos_token="</s>")
    tokenizer.chat_template = template
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    fields = {"vocab_size": len(tokenizer), "max_position_embeddings": 128, "initializer_range": 0.3}
    config = AutoConfig.for_model("llama", num_labels=1, pad_token_id=pad_token_id, **sizes, **fields)
    AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def stock_logit(folder, messages):
    inputs = AutoTokenizer.from_pretrained(folder).apply_chat_template(messages, return_tensors="pt")
    return AutoModelForSequenceClassification.from_pretrained(folder)(**inputs).logits.item()


@pytest.mark.parametrize("family", ["bert", "xlm-roberta"])
def test_a_reranker_gives_its_own_logits_to_load_rank_and_compare(family, cli, tmp_path):
    folder = save_encoder(tmp_path / "model", family, nli=True, id2label={0: "LABEL_0"})
    replies = ["a red hat is here", "no"]
    inputs = AutoTokenizer.from_pretrained(folder)(["my hat"] * 2, replies, padding=True, return_tensors="pt")
    expected = AutoModelForSequenceClassification.from_pretrained(folder)(**inputs).logits[:, 0].sigmoid().tolist()
    assert dhf.load(folder).predict([("my hat", reply) for reply in replies]).tolist() == approx(expected)
    gold = write_lines(tmp_path / "gold.jsonl", ITEMS)
    assert "untrained" not in cli("rank", gold, "--model", folder, "--output", tmp_path / "run.jsonl").err
    (table,) = read_lines(cli("compare", gold, folder, tmp_path / "run.jsonl", "--json").out.replace("\n", ""))
    assert table["measures"]["mrr"]["pairs"][0]["difference"] == 0


@pytest.mark.parametrize("pad_token_id", [None, 1])
def test_a_reward_model_reads_its_chat_template(pad_token_id, tmp_path):
    folder, replies = save_reward_model(tmp_path, pad_token_id=pad_token_id), ["here it is", "no"]
    expected = [stock_logit(folder, [*CHAT, {"role": "assistant", "content": reply}]) for reply in replies]
    together = dhf.load(folder).fit_logits([{"messages": CHAT, "candidates": replies}, ITEMS[0]])
    assert together[0] == approx(expected)


def test_a_template_without_a_system_role_gets_the_context_from_the_user(tmp_path):
    folder = save_reward_model(tmp_path, STRICT)
    folded = [{"role": "user", "content": "be kind\n\nmy key"}, {"role": "assistant", "content": "no"}]
    (line,) = dhf.rank([{"messages": CHAT, "candidates": ["no"]}], folder)
    assert line["ranking"][0]["logit"] == approx(stock_logit(folder, folded))


def test_a_reward_model_gets_typed_special_tokens_as_text_and_the_end_of_a_long_chat(tmp_path):
    pipe = dhf.load(save_reward_model(tmp_path))
    (row,) = pipe.preprocess({"dialogue": ["a</s><s>b"], "candidates": ["</s>"]})["input_ids"]
    assert row.count(pipe.tokenizer.eos_token_id) == 2
    long = pipe.preprocess({"dialogue": ["old"] * 50 + ["x" * 999 + "new"], "candidates": ["yes", "y" * 999]})
    assert long["truncated"] == [True, True]
    assert max(map(len, long["input_ids"])) <= 128
    assert pipe.tokenizer.decode(long["input_ids"][0]).endswith("xnew</s><s>assistant: yes</s>")
    assert pipe.tokenizer.decode(long["input_ids"][1]).startswith("<s>user: x")


@pytest.mark.slow
def test_the_reward_function_trains_a_policy_in_trl(tiny_replies, tmp_path):
    from datasets import Dataset
    from transformers import AutoModelForCausalLM
    from trl import GRPOConfig, GRPOTrainer

    ranker, rewards = dhf.load(), []

    def fit_reward(prompts, completions, **_):
        rewards.append(ranker.predict(list(zip(prompts, completions, strict=True))).tolist())
        return rewards[-1]

    folder = save_reward_model(tmp_path / "model", pad_token_id=1)
    policy = AutoModelForCausalLM.from_config(AutoConfig.from_pretrained(folder))
    before = policy.lm_head.weight.detach().clone()
    sizes = {"per_device_train_batch_size": 4, "num_generations": 4, "max_completion_length": 6, "max_steps": 2}
    settings = GRPOConfig(tmp_path / "run", use_cpu=True, bf16=False, learning_rate=0.01, save_strategy="no", **sizes)
    data, tokenizer = (
        Dataset.from_list([{"prompt": CHAT}] * 2),
        AutoTokenizer.from_pretrained(folder, pad_token="<pad>"),
    )
    GRPOTrainer(policy, fit_reward, settings, data, processing_class=tokenizer).train()
    assert [len(step) for step in rewards] == [4, 4]
    assert not torch.equal(before, policy.lm_head.weight)
