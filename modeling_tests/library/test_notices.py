"""A message names an option as its reader gives it."""

import logging
import re

import pytest
from tiny import ROOT

import dialogue_hf as dhf
from dialogue_cli.parser import build_parser
from dialogue_hf.notices import as_flag, logger, respell
from dialogue_hf.web.demo import for_the_page

# These read the scripts' own command lines, so their messages name flags.
SCRIPT_MODULES = """arguments dialeval dialeval_task lora models mutual plain_head precedence release reranker_task
run seeds splits tuning vector_cache"""
LIBRARY = [
    path
    for package in ("dialogue_hf", "dialogue_common", "dialogue_bert_hf", "irrgn_hf", "hub_cards")
    for path in (ROOT / package).rglob("*.py")
    if path.parent.name != "training" or path.stem not in SCRIPT_MODULES.split()
]


@pytest.fixture
def export(tmp_path):
    (tmp_path / "in.csv").write_text(
        "ticket_id,sender,text,public\n1,Ann,help,true\n1,agent,hm,false\n1,agent,yes,true\n"
    )
    return tmp_path / "in.csv"


def test_one_fault_names_the_argument_the_flag_or_the_field(export, cli, checkpoints):
    with pytest.raises(ValueError, match="`helpdesk_senders=` or `customer_senders=`") as raised:
        dhf.read_tickets(export)
    assert (
        "--helpdesk-senders or --customer-senders"
        in cli("analyze", export, "--model", checkpoints["nugget"], status=1).err
    )
    assert for_the_page(raised.value, "Use the field.").endswith("'Ann'. Use the field.")
    assert for_the_page("Left out 1 private note (`keep='notes'` turns that off).", "") == "Left out 1 private note."


def test_notices_go_through_logging(export, cli, checkpoints, caplog, capsys, monkeypatch):
    monkeypatch.setattr(logger, "propagate", True)
    dhf.read_tickets(export, other_senders="customer")
    assert "(`keep='notes'` turns that off)" in caplog.messages[0]
    assert (
        "(--keep notes turns"
        in cli("analyze", export, "--model", checkpoints["nugget"], "--other-senders", "customer").err
    )
    with caplog.at_level(logging.ERROR, "dialogue_hf"):
        dhf.read_tickets(export, other_senders="customer")
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("option", "flag"),
    [
        ("`skip_bad=True`", "--skip-bad"),
        ("`keep=['notes', 'events']`", "--keep notes events"),
        ("`time_format='%d/%m %H'`", "--time-format '%d/%m %H'"),
        ("`scale=(LOW, HIGH)`", "--scale LOW HIGH"),
        ("`models=`, and `risk`", "--model, and `risk`"),
    ],
)
def test_an_option_as_a_flag(option, flag):
    assert respell(option, as_flag) == flag


def test_the_library_names_no_flag_and_each_option_that_it_names_is_one():
    commands = build_parser()._subparsers._group_actions[0].choices.values()
    flags = {flag for command in commands for flag in command._option_string_actions}
    flags |= {"--license", "--resume-from-checkpoint", "--overwrite-output-dir"}  # the scripts'
    for path in LIBRARY:
        text = re.sub(
            r"(python -m|hf download|Train one with:|run_dialeval) .*|`output_(fit|attentions)=True`",
            "",
            path.read_text(),
        )  # commands, spelt out whole
        assert re.findall(r"\s--[a-z{][\w-]+", text) == [], path
        assert {as_flag(name, "") for name in re.findall(r"`([a-z_]+)=[^`\n]*`", text)} <= flags, path
