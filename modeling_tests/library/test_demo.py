import socket
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect
from tiny import SAMPLES, make_pipeline

from dialogue_cli.parser import build_parser
from dialogue_hf.data.transcripts import read_transcript
from dialogue_hf.web.demo import build_demo, launch


@pytest.fixture
def serve(browser):
    with ExitStack() as stack:

        def start(models, bank=None):
            demo = build_demo(models, bank=bank)
            host = build_parser().parse_args(["demo"]).host
            _, url, _ = launch(demo, server_name=host, prevent_thread_lock=True, quiet=True)
            stack.callback(demo.close)
            assert url.startswith("http://127.0.0.1:")
            page = stack.enter_context(browser.new_page(viewport={"width": 390, "height": 800}))
            page.route(lambda address: not address.startswith(url), lambda route: route.abort())
            expect.set_options(timeout=60_000)
            page.goto(url)
            return page

        yield start


def test_the_demo_in_a_browser(serve, checkpoints):
    page = serve(list(checkpoints.values()))
    candidates = ["a red hat", "<b>no</b> **yes**"]
    page.get_by_label("Dialogue, a turn").fill("i lost my hat\nwhere")
    page.get_by_label("Candidates, one").fill("\n".join(candidates))
    page.get_by_role("button", name="Rank", exact=True).click()
    for entry in make_pipeline("irrgn")({"dialogue": ["i lost my hat", "where"], "candidates": candidates}):
        expect(page.locator("#ranking")).to_contain_text(entry["text"])
        expect(page.locator("#ranking")).to_contain_text(f"{entry['score']:.1%}")
    page.get_by_text("Inside the model").click()
    expect(page.locator("#ranked img")).to_have_js_property("naturalWidth", 1210)
    expect(page.get_by_alt_text("A graph of the edges into reply")).to_be_visible()
    expect(page.locator("#turn-effects tbody tr")).to_contain_text(["1. i lost my hat", "2. where"])
    page.get_by_label("Candidates, one").fill("")
    page.get_by_role("button", name="Rank", exact=True).click()
    expect(page.locator("#ranked")).to_have_text("Write 1 to 100 candidates, one on each line.")
    expect(page.locator("#turn-effects")).to_have_count(0)

    page.get_by_role("tab", name="Support chat").click()
    chat = "Customer: my <i>phone</i>\nis broken\nagent: fixed"
    page.get_by_label("Chat, with").fill(chat)
    page.get_by_role("button", name="Analyze").click()
    result, dialogue = page.frame_locator("#analysis iframe"), read_transcript(chat)
    expect(result.locator(".turn .label")).to_have_text([turn["label"] for turn in make_pipeline("nugget")(dialogue)])
    expect(result.locator(".turn p").first).to_contain_text("my <i>phone</i>")
    expect(result.locator(".predicted")).to_contain_text(f"S {make_pipeline('quality')(dialogue)['S']['expected']:.2f}")

    page.get_by_label("Chat, with").fill("Bo: hello")
    page.get_by_role("button", name="Analyze").click()
    expect(page.get_by_text("Line 1 has the unknown sender 'Bo'")).to_be_visible()
    expect(page.locator("#analysis iframe")).to_have_count(0)
    assert "my <i>phone" not in page.evaluate("JSON.stringify([localStorage, sessionStorage])")


def test_without_a_support_model_the_checks_read_a_chat_or_an_export(serve, checkpoints, built_in_checks):
    page = serve([checkpoints["irrgn"]])
    page.get_by_role("tab", name="Support chat").click()
    page.get_by_label("Chat, with").fill("[10:32] Sean O'Brien: help\n[10:33] Maria: yes")
    page.get_by_label("Who is staff").last.fill("Maria")
    page.get_by_role("button", name="Analyze").click()
    result = page.frame_locator("#analysis iframe")
    expect(result.locator(".turn > small:first-child")).to_have_text(["1. Customer (Sean O'Brien)", "2. Agent (Maria)"])
    page.locator("input[type=file]").last.set_input_files(SAMPLES / "tickets.csv")
    expect(page.get_by_text(".csv")).to_be_visible()
    page.get_by_role("button", name="Analyze").click()
    expect(result.locator("h1")).to_contain_text("of 4 tickets")


def test_suggestions_come_with_the_turns_that_mattered(serve, suggester):
    page = serve([str(suggester)])
    page.get_by_role("tab", name="Suggest replies").click()
    page.get_by_label("The chat so far").fill("Customer: <b>help</b>\nAgent: yes i help you\nCustomer: my key")
    page.get_by_role("button", name="Suggest", exact=True).click()
    expect(page.locator("#suggestions tbody tr").first).to_contain_text("no key")
    expect(page.locator("#effects tbody tr")).to_contain_text(
        ["Customer: <b>help</b>", "Agent: yes", "Customer: my key"]
    )
    page.get_by_label("Replies to use in place").fill("my own <i>reply</i>")
    page.get_by_role("button", name="Suggest", exact=True).click()
    expect(page.locator("#suggestions tbody tr")).to_contain_text(["my own <i>reply</i>"])
    page.get_by_label("The chat so far").fill("")
    page.get_by_role("button", name="Suggest", exact=True).click()
    expect(page.locator("#suggested [role=alert]")).to_be_visible()


def test_rank_takes_context_keeps_names_and_says_what_it_left_out_and_that_nothing_fits(serve):
    seen = []

    class Doubter:
        def score(self, items):
            seen.extend(items)
            return [{"logits": [1.0, 0.0], "fits": [0.2, 0.1]} for _ in items]

    page = serve([Doubter()])
    page.get_by_label("Context").fill("no hats")
    page.get_by_label("Dialogue, a turn").fill("Red: my hat\nBlue: where")
    page.get_by_label("Candidates, one").fill(f"here\n{'x' * 200}")
    page.get_by_role("button", name="Rank", exact=True).click()
    expect(page.locator("#turn-effects tbody tr")).to_contain_text(["1. Red: my hat", "2. Blue: where"])
    assert (seen[0].context, seen[0].turns) == ("no hats", ["Red: my hat", "Blue: where"])
    text, box = page.locator("#ranked").inner_text(), page.locator("#ranking").bounding_box()
    assert ("No reply fits" in text, "Fit is how likely" in text, "logit" in text) == (True, True, False)
    assert box["x"] + box["width"] <= 390


def test_a_model_with_a_bank_takes_names_as_the_support_tab_does(serve, checkpoints, encoder):
    page = serve([checkpoints["irrgn"], encoder], bank=["the red key", "a hat"])
    page.get_by_label("Dialogue, a turn").fill("\n".join(["i lost my red hat"] * 40))
    page.get_by_role("button", name="Rank", exact=True).click()
    expect(page.locator("#ranked [role=alert]")).to_contain_text("did not read the first")
    page.get_by_role("tab", name="Suggest replies").click()
    page.get_by_label("The chat so far").fill("Kim: help\nLopez, Maria: yes\nOla Berg: no\nKim: my key")
    for staff, place, expected in (
        ("", "#suggested", "Write the staff's names under “Who is staff”."),
        ("Lopez, Maria，Ola", "#suggested", "no sender is called 'ola' (did you mean 'Ola Berg'?)"),
        ("Lopez, Maria，Ola Berg", "#effects", "Lopez, Maria: yes"),
    ):
        page.get_by_label("Who is staff").first.fill(staff)
        page.get_by_role("button", name="Suggest", exact=True).click()
        expect(page.locator(place)).to_contain_text(expected)
    expect(page.locator("#suggestions")).to_contain_text("the red key")


def test_a_busy_port_names_the_flag(cli, checkpoints):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "--port" in cli("demo", "--model", checkpoints["nugget"], "--port", busy.getsockname()[1], status=1).err


def test_a_pasted_chat_becomes_turns():
    assert read_transcript("客户：你好\n\nSupport: See\nhttps://example.org\n  Step: one")["turns"] == [
        {"sender": "customer", "utterances": ["你好"]},
        {"sender": "helpdesk", "utterances": ["See", "https://example.org", "Step: one"]},
    ]
    with pytest.raises(ValueError, match="Line 1 names no sender"):
        read_transcript("hello")


def test_the_routes_for_programs_keep_their_shapes(checkpoints):
    routes = build_demo([checkpoints["irrgn"]]).get_api_info()["named_endpoints"]
    shapes = {name: (len(route["parameters"]), len(route["returns"])) for name, route in routes.items()}
    assert shapes == {"/rank": (2, 2), "/analyze": (1, 1)}
