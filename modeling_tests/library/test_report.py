"""The report, in a real browser."""

import time

import pytest
from playwright.sync_api import expect
from tiny import DIALOGUES, read_lines, write_lines

import dialogue_hf as dhf
from dialogue_hf.inference.results import Analysis
from dialogue_hf.reports.summary import trend, warnings_about

MARKUP = '<img src=x onerror="document.title=1"></p></script><script>document.title=2</script><!-- 你好'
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
        page, faults = browser.new_page(**options), []
        page.on("pageerror", lambda error: faults.append(error))
        page.goto((tmp_path / "report.html").as_uri())
        assert not faults
        return page

    return open_report


RESULTS = [result(number, number / 40) for number in range(40)]


def ids(page):
    return page.locator(".row .id").all_inner_texts()


def test_it_opens_on_the_worst_tickets_and_can_be_searched_filtered_and_sorted(show):
    page = show(RESULTS, viewport={"width": 1280, "height": 900})
    assert page.locator("h1").inner_text() == "20 of 40 tickets need a look"
    assert ids(page) == [f"T{number}" for number in range(39, 29, -1)]
    assert "Upset" in page.locator(".row").first.inner_text()
    assert page.locator(".row").last.bounding_box()["y"] < 900
    assert page.locator("#groups tbody tr").first.inner_text().split() == ["Ann", "20", "50%", "50%"]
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


def test_users_text_stays_text_and_nothing_is_fetched(show, browser, tmp_path):
    odd = {"turns": [{"sender": "customer", "utterances": [MARKUP], "name": MARKUP}], "fields": {MARKUP: MARKUP}}
    run = {**RUN, "models": [MARKUP], "checks": {"upset": {"meaning": MARKUP}}}
    page, requests = show([result(1, 0.9, **odd, id=MARKUP, source=MARKUP, run=run), result(2, 0.1)]), []
    page.on("request", lambda request: requests.append(request.url))
    page.reload()
    page.locator(".row").first.click()
    assert (page.title(), len(requests), page.locator("img").count(), page.locator("script").count()) == (
        "Dialogue report",
        1,
        0,
        2,
    )
    assert page.locator(".turn p").inner_text() == ids(page)[0] == MARKUP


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


def test_a_phone_dark_mode_and_print(show):
    page = show(RESULTS, viewport={"width": 360, "height": 700}, color_scheme="dark")
    page.locator(".row").first.click()
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 29)"
    page.emulate_media(media="print")
    expect(page.locator(".turn p")).to_have_count(120)
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"


def test_ten_thousand_tickets_open_at_once(show, tmp_path):
    page = show(write_lines(tmp_path / "results.jsonl", [result(number, number / 10_000) for number in range(10_000)]))
    start = time.perf_counter()
    page.reload()
    assert (len(ids(page)), time.perf_counter() - start < 10) == (10, True)  # generous, for a busy machine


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
