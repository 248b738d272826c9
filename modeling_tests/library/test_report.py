"""The report, in a real browser."""

import time

import pytest
from playwright.sync_api import expect
from tiny import DIALOGUES, read_lines, write_lines

import dialogue_hf as dhf
from dialogue_hf.inference.results import Analysis
from dialogue_hf.reports import shown_tickets
from dialogue_hf.reports.summary import trend, warnings_about

MARKUP = '<img src=x onerror="document.title=1"></p></script><script>document.title=2</script><!-- 你好'
IN_BOTH = pytest.mark.parametrize(
    "browser", ["chromium", pytest.param("firefox", marks=pytest.mark.slow)], indirect=True
)
RUN = {
    "date": "2026-03-20",
    "models": ["some/model"],
    "language": "en",
    "checks": {"upset": {"meaning": "Cross.", "risk": 1}},
}


def result(number, risk, **changes):
    texts = [f"opening {number}", "reply", f"closing word{number}x"]
    return {
        "id": f"T{number}",
        "risk": risk,
        "checks": {"upset": {"score": risk, "turn": 2}},
        "date": "2026-03-10" if number % 4 < 2 else "2026-03-03",
        "fields": {"agent": ("Ann", "Bo")[number % 2]},
        "turns": [{"sender": ("customer", "helpdesk")[n % 2], "utterances": [text]} for n, text in enumerate(texts)],
        "source": "export.csv",
        "run": RUN,
        **changes,
    }


@pytest.fixture
def show(browser, tmp_path):
    def open_report(results, **options):
        dhf.write_report(results, tmp_path / "report.html")
        page, faults = browser.new_context(**options).new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.goto((tmp_path / "report.html").as_uri())
        assert not faults
        return page

    return open_report


RESULTS = [result(number, number / 40) for number in range(40)]


def ids(page):
    return page.locator(".row .id").all_inner_texts()


@IN_BOTH
def test_it_opens_on_the_worst_tickets_and_can_be_searched_filtered_and_sorted(show):
    page = show(RESULTS, viewport={"width": 1280, "height": 900})
    assert page.locator("h1").inner_text() == "20 of 40 tickets need a look"
    assert ids(page) == [f"T{number}" for number in range(39, 29, -1)]
    assert "Upset" in page.locator(".row").first.inner_text()
    assert page.locator(".row").last.bounding_box()["y"] < 900
    assert page.locator("#groups tbody tr").first.inner_text().split() == ["Ann", "20", *["50%", "(30–70)"] * 2]
    for words, expected in (("WORD7x", ["T7"]), ("t3", ["T3", "T39"]), ("nowhere", [])):
        page.get_by_label("Search").fill(words)
        assert ids(page)[:2] == expected
    page.get_by_label("Search").fill("")
    page.locator("#show").select_option(label="Upset")
    page.locator("#group").select_option(label="agent: Bo")
    page.locator("#sort").select_option(label="Best first")
    assert ids(page) == [f"T{number}" for number in range(21, 40, 2)]
    page.locator(".row .id").first.focus()
    page.keyboard.press("Enter")
    assert page.locator(".turn.supports p").all_inner_texts() == ["closing word21x"]
    expect(page.locator(".row .id").first).to_be_focused()


@IN_BOTH
def test_users_text_stays_text_and_nothing_is_fetched(show, browser, tmp_path):
    odd = {"turns": [{"sender": "customer", "utterances": [MARKUP], "name": MARKUP}], "fields": {MARKUP: MARKUP}}
    run = {**RUN, "models": [MARKUP], "checks": {"upset": {"meaning": MARKUP}}}
    page, requests = show([result(1, 0.9, **odd, id=MARKUP, source=MARKUP, run=run), result(2, 0.1)]), []
    page.on("request", lambda request: request.url == page.url or requests.append(request.url))
    page.reload()
    page.locator(".row").first.click()
    assert (page.title(), len(requests), page.locator("img").count(), page.locator("script").count()) == (
        "Dialogue report",
        0,
        0,
        2,
    )
    assert page.locator(".turn p").inner_text() == ids(page)[0] == MARKUP


@IN_BOTH
def test_a_models_labels_and_ratings_are_shown_worst_first_in_words(show, checkpoints):
    results = dhf.analyze(DIALOGUES, [checkpoints["nugget"], checkpoints["quality"]])
    page = show(results)
    results.sort(key=lambda line: sum(rated["expected"] for rated in line["quality"].values()))
    assert ids(page) == [line["id"] for line in results]
    for index in range(len(results)):
        page.locator(".row").nth(index).click()
    turns = [turn for line in results for turn in line["nuggets"]]
    assert page.locator(".turn .label").all_inner_texts() == [turn["label"] for turn in turns]
    label = turns[0]["label"]
    assert (
        f"{label}: {turns[0]['probabilities'][label]:.0%} likely" in page.locator(".probabilities").first.inner_text()
    )
    assert "my phone is broken" in page.locator(".turn p").all_inner_texts()
    assert "for customer satisfaction, from -2 (worst) to 2 (best)" in page.locator("#legend").inner_text()
    charts = page.locator("figure").all()
    assert [sum(int(n or 0) for n in chart.locator(".bar b").all_inner_texts()) for chart in charts] == [4] * 3


# Playwright hears of no download from a stock Firefox.
def test_ratings_survive_a_reload_and_download_as_a_file_that_trains(show, built_in_checks, encoder, tmp_path):
    page, given = show(RESULTS), {}
    page.get_by_role("button", name="Rate tickets").click()
    for step in range(9):
        given[page.locator('.id[aria-expanded="true"]').inner_text()] = step % 5 + 1
        page.locator(f'.rating [value="{step % 5 + 1}"]').click()
    assert next(iter(given)) == "T20"  # the most doubtful
    page.reload()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download 9 ratings").click()
    download.value.save_as(tmp_path / "ratings.jsonl")
    assert {line["id"]: line["rating"] for line in read_lines((tmp_path / "ratings.jsonl").read_text())} == given
    assert dhf.train("ratings", tmp_path / "ratings.jsonl", tmp_path / "model", encoder=encoder)["train_samples"] == 9


@IN_BOTH
def test_a_phone(show):
    page = show(RESULTS, viewport={"width": 360, "height": 700})
    page.locator(".row").first.click()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


# Playwright cannot set these in a stock Firefox.
def test_dark_mode_and_print(show):
    page = show(RESULTS, color_scheme="dark")
    page.locator(".row").first.click()
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 29)"
    page.emulate_media(media="print")
    expect(page.locator(".turn p")).to_have_count(120)
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"


@IN_BOTH
def test_ten_thousand_tickets_open_at_once(show, tmp_path):
    page = show(write_lines(tmp_path / "results.jsonl", [result(number, number / 10_000) for number in range(10_000)]))
    start = time.perf_counter()
    page.reload()
    assert (len(ids(page)), time.perf_counter() - start < 10) == (10, True)  # generous, for a busy machine


@IN_BOTH
def test_a_double_click_rates_once_and_no_tabs_rating_is_lost(show):
    page = show(RESULTS, viewport={"width": 390, "height": 700})
    page.get_by_role("button", name="Rate tickets").click()
    page.locator('.rating [value="2"]').dblclick()
    for part in (page.locator("#how-to-rate"), page.get_by_role("button", name="Download 1 rating", exact=True)):
        expect(part).to_be_in_viewport(ratio=1)
    (other := page.context.new_page()).goto(page.url)
    other.locator(".row").first.click()
    other.locator('.rating [value="4"]').dblclick()
    expect(other.locator(".row").first).to_contain_text("You rated 4")
    page.bring_to_front()
    expect(page.locator("#download")).to_have_text("Download 2 ratings")
    page.evaluate("() => { Storage.prototype.setItem = () => { throw new Error('full'); }; }")
    for _ in range(2):
        page.locator('.rating [value="3"]').click()
    expect(page.locator("#download")).to_have_text("Download 4 ratings")
    expect(page.locator("#storage")).to_contain_text("does not keep them")


@IN_BOTH
def test_search_finds_what_people_type_and_shows_it(show):
    turns = [{"sender": "customer", "utterances": ["Hello. " * 20 + "I can’t export it"]}]
    page = show([*RESULTS, result(41, 0.1, id="2017", turns=turns)])
    for words in ("export", "#2017", '"can\'t export"', "“can’t   export”"):
        page.get_by_label("Search").fill(words)
        assert (ids(page), page.locator(".row mark").count()) == (["2017"], 1)
    page.locator("#show").select_option(label="Upset")
    expect(page.locator("#status")).to_contain_text("The filters hide 1 that the search finds")
    page.get_by_role("button", name="Clear the filters").click()
    assert ids(page) == ["2017"]


@IN_BOTH
def test_tiles_follow_the_group_and_no_small_group_is_ranked_worst(show):
    lines = [result(n, 0.9 if n < 3 or n % 4 == 1 else 0.1) for n in range(43)]
    for n, line in enumerate(lines):
        line["id"], line["fields"]["closed"] = f"SUP-1042{n:02}", f"2026-03-02 10:0{n % 3}"
        line["fields"]["agent"] = "Cy" if n < 3 else line["fields"]["agent"]
    page = show(lines, viewport={"width": 390, "height": 700})
    assert page.locator("#by option").all_inner_texts() == ["agent", "Week of", "Day"]
    page.locator("#groups").get_by_role("button", name="Upset").click()
    assert page.locator("#groups tbody th").all_inner_texts() == ["Bo", "Ann", "Cy"]
    page.locator("#group").select_option(label="agent: Bo")
    assert page.locator(".tile > :not(span)").all_inner_texts() == ["10", "50% of 20"]
    assert page.locator(".row .id").first.evaluate("id => id.scrollWidth <= id.clientWidth")
    expect(page.locator(".row .narrow").first).to_have_text("Bo · 2026-03-10")


@IN_BOTH
def test_topics_come_first_and_count_every_ticket_though_the_page_holds_few(show, monkeypatch):
    monkeypatch.setattr(shown_tickets, "MAX_TICKETS", 5)
    steps = [
        {"type": "call", "name": "look_up", "text": "{}"},
        {"type": "result", "name": "", "text": "<b>", "error": True},
    ]
    lines = [result(n, n / 40, topic={"id": n // 30, "name": ("refunds", MARKUP)[n // 30]}) for n in range(40)]
    lines[39]["turns"][1]["steps"] = steps
    page = show(lines)
    assert [each.inner_text() for each in page.locator("#topics li > span:first-of-type").all()] == [
        "11 of 30 likely failed (75% of all tickets)",
        "9 of 10 likely failed (25% of all tickets)",
    ]
    expect(page.locator("h1")).to_have_text("20 of 40 tickets need a look")
    expect(page.locator("#held")).to_contain_text("of the 40 tickets")
    page.locator(".row").first.click()
    expect(page.locator(".steps summary")).to_have_text("1 tool call, 1 failed")
    expect(page.locator(".steps code").last).to_be_hidden()
    page.get_by_role("button", name="refunds").click()
    assert ids(page) == ["T2", "T1", "T0"]
    page.locator("#topics [data-line]").last.click()
    expect(page.locator(".chat")).to_have_count(1)


def test_an_older_browser_shows_the_page_or_says_why_not(show):
    page = show(RESULTS)
    page.add_init_script("delete Map.groupBy; delete Array.prototype.toReversed; delete Object.hasOwn")
    page.reload()
    assert (len(ids(page)), page.locator("#no-script").count()) == (10, 0)
    page.add_init_script("delete Array.prototype.flatMap")
    page.reload()
    expect(page.locator("#no-script")).to_be_visible()


def analyses(lines):
    return [Analysis.from_line(line) for line in lines]


def test_the_latest_week_is_set_against_the_one_before_with_intervals():
    lines = [result(0, 0.9 * (n < 56), date="2026-03-15") for n in range(70)]
    lines += [result(0, 0.9 * (n < 48), date="2026-03-02") for n in range(80)] + [result(0, 0.9, date="2026-01-01")]
    found = trend(analyses(lines))
    assert found["names"] == ["2026-03-02", "2026-03-09"]
    # The worked example of Newcombe (1998), 56/70 against 48/80.
    assert [found["rows"][0][end] for end in ("low", "high")] == pytest.approx([0.0524, 0.3339], abs=1e-4)


def test_flat_scores_and_scores_that_follow_length_are_warned_of():
    assert warnings_about(analyses(RESULTS)) == []
    assert "nearly the same" in warnings_about(analyses(result(n, 0.2 + n / 1000) for n in range(20)))[0]
    growing = [result(n, n / 20, turns=RESULTS[0]["turns"] * (n + 1)) for n in range(20)]
    assert "follows the number of turns" in warnings_about(analyses(growing))[0]


def test_another_language_is_noticed(built_in_checks):
    text = "Mein Paket ist seit zwei Wochen nicht angekommen, und niemand antwortet mir."
    chats = [[{"role": "user", "content": text}]]
    (warning,) = warnings_about(analyses(dhf.analyze(chats, "zero-shot")))
    assert "`language='de'`" in warning
    assert not warnings_about(analyses(dhf.analyze(chats)))  # the support model reads German
