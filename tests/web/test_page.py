"""The page, in headless Chromium."""

import re
import signal
from contextlib import closing

from msgspec.structs import replace
from playwright.sync_api import expect

from streamnb import Classifier, Document, Lesson, Verdict, evaluate
from streamnb.evaluation import html_report
from streamnb.monitoring import SharedCounters
from streamnb.monitoring.exporter import Exporter
from streamnb.queues import open_queues
from streamnb.review.keeper import Keeper
from streamnb.worker.loop import Worker
from tests.serve.helpers import HAM, SPAM
from tests.servers import wait_for
from tests.web.helpers import DISGUISED, TOKEN, unsure_mail

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


def paste(page, text):
    page.get_by_label("Paste a text").fill(text)
    page.keyboard.press("Control+Enter")


def test_a_label_moves_the_counters_and_undo_returns_the_message(page, site, model):
    site.ok("/v1/classify", unsure_mail())
    page.goto(site.link)
    spam = page.locator("#classes > ul > li", has=page.get_by_role("heading", name="spam"))
    expect(spam).to_contain_text("30 messages")
    expect(page.locator("#review")).to_contain_text("Zoë <z@example.net>")

    page.locator("#review").get_by_role("button", name="spam").press("Enter")
    expect(spam).to_contain_text("31 messages")
    expect(page.locator("#learned")).to_have_text("61")
    expect(page.locator("#review")).to_contain_text("Nothing waits")
    expect(page.get_by_role("heading", name="To review")).to_be_focused()
    expect(spam.get_by_role("list", name="Strongest features")).not_to_be_empty()

    page.get_by_role("button", name="Undo spam for Hello").click()
    expect(page.locator("#review")).to_contain_text("Zoë <z@example.net>")
    expect(spam).to_contain_text("30 messages")
    assert model.stats().documents == 60


def test_undoing_a_relabel_restores_the_label(page, site, model):
    model.learn(SPAM, "spam")
    model.teach([Lesson(Document(SPAM, labels=("ham",)), source="slip")])
    page.goto(site.link)
    page.locator("#recent li", has_text="by slip").get_by_role("button", name="Undo").click()
    expect(page.get_by_text("Learned as spam.")).to_be_attached()
    assert [each.documents for each in model.stats().classes.values()] == [30, 31]


def test_a_pasted_mail_has_its_deciding_words_marked(page, site, model):
    page.goto(site.link)
    paste(page, SPAM.decode() + "unheard")
    expect(page.locator("#verdict")).to_contain_text("Sure: spam")
    marked = page.locator("#evidence .message mark").all_inner_texts()
    contributions = model.classify(SPAM, explain=50).explanations[0].contributions
    assert next(name for name, _ in contributions if name.isalnum()) in marked
    assert "unheard" not in marked


def test_an_empty_model_says_so_and_can_be_taught(page, site):
    page.goto(site.link)
    expect(page.locator("#classes")).to_contain_text("Nothing is learned yet")
    paste(page, "a fun film")
    expect(page.locator("#verdict")).to_contain_text("No verdict yet")
    page.get_by_label("Another class").fill("pos")
    page.once("dialog", lambda dialog: dialog.accept())
    page.keyboard.press("Enter")
    expect(page.locator("#classes")).to_contain_text("1 message ")
    expect(page.locator("#fleet")).to_contain_text("Server")


def test_a_multi_label_model_takes_several_labels(page, site, site_config):
    with Classifier(config=site_config, preset="text", multi_label=True, threshold=1) as model:
        model.learn_many(["oil", "wheat", "gold"] * 6, [["oil"], ["wheat"], ["gold"]] * 6)
        site.wait_for_documents(18)
        site.ok("/v1/classify", {"text": "oil prices", "id": "7"})
        page.goto(site.link)
        for label, is_checked in (("oil", False), ("wheat", True), ("gold", True)):
            page.get_by_role("checkbox", name=label).set_checked(is_checked)
        page.locator("#review").get_by_role("button", name="Learn").click()
        expect(page.locator("#learned")).to_have_text("19")
        assert model.taught(source="review")[0].labels == ("gold", "wheat")


def test_messages_stay_text_and_fit_a_phone_and_dead_letters_retry(page, site, model, site_config):
    site.ok("/v1/classify", unsure_mail(subject=MARKUP, body=MARKUP + "w" * 500))
    site.wait_for_review(1)
    model.learn(SPAM, MARKUP, id=MARKUP)
    with closing(open_queues(site_config)) as queues:
        list(queues.send("learn", [{b"text": b"no label", b"id": MARKUP.encode()}]))
    Worker(site_config, drain=True).run()
    page.set_viewport_size({"width": 320, "height": 700})
    page.goto(site.link)
    paste(page, MARKUP)
    for part in ("#review h3", "#review .message", "#classes", "#recent", "#dead"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    expect(page.locator("#answer")).to_be_visible()
    expect(page.locator("main img, main script")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == 320

    page.get_by_role("button", name="Retry").click()
    expect(page.locator("#dead")).to_contain_text("No queued message has failed")
    expect(page.locator("#lag")).to_have_text("1")


def test_a_token_guards_all_but_the_page_and_health_and_is_never_logged(page, redis_url, start):
    site = start(redis_url, http_token=TOKEN, log_level="debug")
    for wrong in (None, "Bearer", f"Bearer {TOKEN}x", f"Basic {TOKEN}", "Bearer é"):
        for path in ("/v1/stats", "/metrics", "/v1/review"):
            assert site.ask(path, authorization=wrong).status == 401
    site.ok("/healthz")
    site.ok("/v1/stats", authorization=f"bearer {TOKEN}", host="filter.example")

    page.goto(site.url)
    for token, part, text in (("wrong", "#login-note", "is wrong"), (TOKEN, "#link", "Live")):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator(part)).to_contain_text(text)
    expect(page.locator("#review")).to_contain_text("none is kept unless")
    assert TOKEN not in site.log


def test_a_page_on_another_site_can_neither_frame_read_nor_teach(browser, site):
    other = site.url.replace("127.0.0.1", "localhost") + "elsewhere"
    learn = f"{site.url}v1/learn?label=spam"
    html = f"""<iframe src="{site.url}"></iframe>
        <form method=post enctype=text/plain action="{learn}">
        <input name='{{"text": "a' value='"}}'><button>Go</button></form>"""
    with closing(browser.new_page()) as page:
        page.route(other, lambda route: route.fulfill(content_type="text/html", body=html))
        page.goto(other)
        assert page.frames[1].locator("#review").count() == 0
        attempt = "([url, options]) => fetch(url, options).then((r) => r.text(), () => '')"
        mail = {"method": "POST", "body": "a", "headers": {"Content-Type": "message/rfc822"}}
        for asked in (
            [f"{site.url}v1/stats", {}],
            [learn, mail],
            [learn, mail | {"mode": "no-cors"}],
        ):
            assert page.evaluate(attempt, asked) == ""
        page.get_by_role("button").click()
        expect(page.locator("body")).to_contain_text("another site")
    assert site.ok("/v1/stats")["documents"] == 0


def test_agreement_is_plotted_and_in_the_metrics_with_class_names_as_text(
    page, site, model, site_config
):
    model.change(remember="1h")
    model.classify_many([Document(SPAM, name) for name in "abcd"])
    model.teach([Lesson(Document(None, name, ("spam",))) for name in "abc"])
    model.learn(id="d", label=MARKUP)
    page.goto(site.link)
    card = page.locator("#trends")
    for text in ("75.0% of 4 lessons", "250 per 1,000 verdicts", MARKUP, "only mistakes"):
        expect(card).to_contain_text(text)
    card.get_by_label("Time shown").select_option("days")
    expect(card.locator(".bars").first.locator("> div")).to_have_count(30)
    assert card.locator("img, script").count() == 0

    with (
        closing(SharedCounters.create(1)) as counters,
        closing(Exporter(site_config, "server", counters)) as exporter,
    ):
        wait_for(lambda: b"recent_agreement 0.75" in exporter.answer("/metrics").body)
        assert b'recent_class_share{class="spam"} 1.0' in exporter.answer("/metrics").body


def keep(config, *documents, probabilities=None, **settings):
    verdict = Verdict(None, "ham", "unsure", probabilities or {"ham": 0.5, "spam": 0.5})
    with closing(Keeper(replace(config, review=True, **settings))) as keeper:
        keeper.offer(documents, [verdict] * len(documents))


def documents_of(model):
    return {label: each.documents for label, each in model.stats().classes.items()}


def test_a_pasted_text_is_one_document_and_a_text_model_reads_no_header(page, site, site_config):
    text = "Subject: oil\nTo: oil\n\nwheat"
    with Classifier(config=site_config, preset="textbook") as model:
        model.learn_many(["subject: oil to: oil", "wheat"] * 6, ["ham", "spam"] * 6)
        site.wait_for_documents(12)
        page.goto(site.link)
        for label in ("ham", "spam"):
            with page.expect_response(re.compile("explain")) as answer:
                paste(page, text)
            assert answer.value.json()["probabilities"] == model.classify(text).probabilities
            page.locator("#answer").get_by_role("button", name=label).click()
            expect(page.locator("#toast")).to_have_text(f"Learned as {label}.")
        assert documents_of(model) == {"ham": 6, "spam": 7}
        expect(page.locator("#recent li").first).to_contain_text("Subject: oil")


def test_a_reviewer_sees_all_that_a_mail_hides_even_on_a_phone(page, site, model, site_config):
    marks = "a" + "\u0903" * 300
    long = unsure_mail(subject=marks, body="word " * 5000 + "the end")
    keep(site_config, Document(DISGUISED), Document(long), Document("more"), review_messages=2)
    keep(site_config, Document("more"), review_messages=2)
    page.set_viewport_size({"width": 320, "height": 700})
    page.goto(site.link)
    first, second = (page.locator("#review > ul > li").nth(place) for place in range(2))
    for text in ("bill[U+202E]fdp.exe", "https://evil.example/x?a=1&b=2"):
        expect(first).to_contain_text(text)
    expect(first.get_by_role("heading")).to_have_css("direction", "rtl")
    for row, text in ((first, "Reply-To: thief@example.com"), (second, "the end")):
        row.get_by_role("button", name="Show all").click()
        expect(row).to_contain_text(text)
    expect(page.locator("main a")).to_have_count(0)
    assert page.evaluate("document.documentElement.scrollWidth") == 320

    expect(page.locator("#review .note")).to_contain_text("The list is full")
    first.get_by_role("button", name="Skip").click()
    expect(page.locator("#review .note")).not_to_contain_text("full")


def test_of_many_classes_the_likeliest_lead_and_a_typo_makes_none(page, site, site_config):
    labels = [f"transfer_not_received_{number}" for number in range(90)]
    with Classifier(config=site_config, preset="textbook") as model:
        model.learn_many(labels, labels)
        chances = {label: number / 4005 for number, label in enumerate(labels)}
        keep(site_config, Document("where is it"), probabilities=chances)
        page.set_viewport_size({"width": 320, "height": 700})
        page.goto(site.link)
        choices = page.locator("#review .choice")
        expect(choices).to_contain_text(labels[:-6:-1])
        lines = "(name) => new Set([...name.getClientRects()].map((each) => each.top)).size"
        assert wait_for(lambda: page.locator("#classes h3 bdi").first.evaluate(lines)) == 1

        model.learn("late", "added_later")
        expect(page.locator("#classes")).to_contain_text("added_later")
        search = page.locator("#review").get_by_label("Another class")
        for typed in ("", "added_latre", "added lat"):  # Playwright says no to a question.
            search.fill(typed)
            search.press("Enter")
        expect(choices.last).to_be_focused()
        assert model.stats().documents == 91
        page.keyboard.press("Enter")
        expect(page.locator("#toast")).to_have_text("Learned as added_later.")
        assert len(documents_of(model)) == 91


def test_a_remembered_mail_is_shown_as_it_was_and_corrected_without_it(page, site, model):
    model.change(remember="7d")
    wait_for(lambda: site.ok("/v1/stats")["settings"]["remember"])
    site.process_mail(SPAM, "User: ann")
    site.process_mail(HAM, "User: bob")
    wait_for(lambda: site.ok("/v1/history")["matches"] == 2)
    [then] = model.history(user="ann")
    page.goto(site.link)
    page.get_by_label("Message-ID").fill("<100.0@Example.org> ann")
    page.keyboard.press("Enter")
    row = page.locator("#history > ul > li")
    row.get_by_role("button", name="ham").click()
    expect(page.locator("#recent li").first).to_contain_text("<100.0@example.org>")
    assert documents_of(model) == {"ham": 31, "spam": 30}
    assert model.learn(SPAM, "ham").status == "unchanged"

    page.get_by_label("Message-ID").fill("")
    page.keyboard.press("Enter")
    expect(row).to_contain_text(["for bob", f"Score {then.score:.1f}"])
    expect(row.last).to_contain_text(then.explanations[0].contributions[0][0])
    color = "(mark) => getComputedStyle(mark).backgroundColor"
    spam, ham = (
        {each.evaluate(color) for each in row.locator("mark", has_text=f"for {label}").all()}
        for label in ("spam", "ham")
    )
    assert len(spam) == len(ham) == 1
    assert spam != ham

    page.get_by_label("Up to").fill("2020-01-01")
    page.get_by_role("button", name="Find").click()
    expect(page.locator("#history")).to_contain_text("No remembered verdict")


def test_the_page_opens_from_its_owners_file_and_tells_the_truth_of_the_fleet(
    page, own_server, start
):
    site = start(own_server.url, processes=2)
    page.goto(re.search(r"file://\S+", site.log)[0])
    expect(page.locator("#fleet")).to_contain_text("2 processes ready")
    expect(page.locator("#workers-note")).to_have_text("and 1 server")
    assert page.url == site.url
    assert site.token not in site.log

    def shows_lessons():
        site.ok("/v1/learn", {"text": "a", "label": "x"})
        return page.locator("#rate-note").inner_text() != "and 0 lessons"

    wait_for(shows_lessons)
    expect(page.locator("#link")).to_have_text("Live")
    own_server.process.send_signal(signal.SIGSTOP)
    try:
        expect(page.locator("#link")).to_contain_text("out of date", timeout=10_000)
    finally:
        own_server.process.send_signal(signal.SIGCONT)
    expect(page.locator("#link")).to_have_text("Live")


def test_the_evaluation_matrix_scrolls_under_its_class_names(page):
    labels = [f"class {number}" for number in range(20)]
    report = evaluate([Document(label, labels=(label,)) for label in labels * 3], curves=True)
    page.set_viewport_size({"width": 320, "height": 700})
    page.set_content(html_report(report))
    assert page.locator(".matrix tbody th").first.evaluate("""(name) => {
        name.scrollIntoView({block: "center"});
        name.closest(".matrix").scrollLeft = 200;
        const {x, y, width, height} = name.getBoundingClientRect();
        return name.contains(document.elementFromPoint(x + width / 2, y + height / 2));
    }""")
