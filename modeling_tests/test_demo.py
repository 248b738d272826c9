import pytest
from playwright.sync_api import expect
from tiny import make_pipeline

from dialogue_bert_hf.transcripts import read_transcript
from dialogue_cli.parser import build_parser
from hub_cards.demo import build_demo, launch


@pytest.fixture
def page(browser, checkpoints):
    demo = build_demo(list(checkpoints.values()))
    host = build_parser().parse_args(["demo"]).host
    _, url, _ = launch(demo, server_name=host, prevent_thread_lock=True, quiet=True)
    assert url.startswith("http://127.0.0.1:")
    page = browser.new_page()
    page.route(lambda address: not address.startswith(url), lambda route: route.abort())
    expect.set_options(timeout=60_000)
    page.goto(url)
    yield page
    page.close()
    demo.close()


def test_the_demo_in_a_browser(page):
    candidates = ["a red hat", "<b>no</b> **yes**"]
    page.get_by_label("Dialogue, a turn").fill("i lost my hat\nwhere")
    page.get_by_label("Candidates, one").fill("\n".join(candidates))
    page.get_by_role("button", name="Rank", exact=True).click()
    for entry in make_pipeline("irrgn")({"dialogue": ["i lost my hat", "where"], "candidates": candidates}):
        expect(page.locator("#ranking")).to_contain_text(entry["text"])
        expect(page.locator("#ranking")).to_contain_text(f"{entry['score']:.1%}")
    expect(page.locator("#reasoning img")).to_have_js_property("naturalWidth", 1210)

    page.get_by_role("tab", name="Support chat").click()
    chat = "Customer: my <i>phone</i>\nis broken\nagent: fixed"
    page.get_by_label("Chat, with").fill(chat)
    page.get_by_role("button", name="Analyze").click()
    result, dialogue = page.frame_locator("#analysis iframe"), read_transcript(chat)
    expect(result.locator(".turn .label")).to_have_text([turn["label"] for turn in make_pipeline("nugget")(dialogue)])
    expect(result.locator(".turn p").first).to_contain_text("my <i>phone</i>")
    expect(result.locator("summary")).to_contain_text(f"S {make_pipeline('quality')(dialogue)['S']['expected']:.2f}")

    page.get_by_label("Chat, with").fill("bot: hello")
    page.get_by_role("button", name="Analyze").click()
    expect(page.get_by_text("Line 1 has the unknown sender 'bot'")).to_be_visible()


def test_a_pasted_chat_becomes_turns():
    assert read_transcript("客户：你好\n\nSupport: See\nhttps://example.org\n  Step: one")["turns"] == [
        {"sender": "customer", "utterances": ["你好"]},
        {"sender": "helpdesk", "utterances": ["See", "https://example.org", "Step: one"]},
    ]
    with pytest.raises(ValueError, match="Line 1 names no sender"):
        read_transcript("hello")
