"""The dashboard in headless Chromium."""

import pytest
from selenium.common import NoSuchElementException, StaleElementReferenceException

from tests.support.failures import fail, record
from tests.support.waiting import tool, until
from tests.support.web import PASSWORD, Visitor, chromium, with_dashboard


class Page:
    """Parts of a page are replaced while it is open, so each step is tried until it works."""

    def __init__(self, browser, url):
        self.browser, self._url = browser, url

    def open(self, path):
        self.browser.get(self._url + path)

    def script(self, expression):
        return self.browser.execute_script(f"return {expression}")

    def shows(self, text):
        until(lambda: text in self.script("document.body?.innerText ?? ''"), describe=lambda: text)

    def click(self, label, within="//main"):
        def attempt():
            try:
                path = f"{within}//*[self::a or self::button][starts-with(normalize-space(), '{label}')]"
                self.browser.find_element("xpath", path).click()
            except (NoSuchElementException, StaleElementReferenceException):
                return False
            return True

        until(lambda: self.script("document.readyState") == "complete" and attempt())

    def confirm(self, label, within="//main"):
        self.click(label, within)
        self.click(label, "//dialog")


@pytest.fixture(scope="module")
def browser():
    with chromium(tool("chromium"), tool("chromedriver")) as driver:
        yield driver


@pytest.fixture
def page(browser, daemon):
    made = Page(browser, Visitor.of(with_dashboard(daemon).start()).url)
    made.open("/")
    browser.find_element("id", "password").send_keys(f"{PASSWORD}\n")
    made.shows("Overview")
    browser.get_log("browser")
    yield made
    assert [line for line in browser.get_log("browser") if line["source"] != "network"] == []
    assert daemon.events("web.error") == []
    browser.get("about:blank")


def test_the_overview_is_live_and_a_stuck_job_can_be_cancelled(page, redis):
    redis.push("Gate", "never")
    redis.push("Note", queue="stray")
    page.shows("served by nobody")
    until(lambda: page.script("document.querySelectorAll('.chart .stroke').length") == 3)
    page.click("Stack")
    page.shows("pass_gate")
    page.confirm("Cancel")
    page.shows("Cancelled Gate.")
    assert redis.failures()[0]["exception"] == "resqd.Cancelled"


def test_failures_are_grouped_searched_and_retried(page, redis):
    fail(redis, record("Rare", "needle"), *(record("Common", n, queue="later") for n in range(2500)))
    page.click("Failed", "//nav")
    page.shows("Rare")  # Too old for the first, partial summary.
    page.click("Remove all")
    page.click("Not now", "//dialog")
    page.confirm("Retry all", "//tr[contains(., 'Common')]")
    page.shows("Retried 2,500 failures.")
    assert (len(redis.queued("later")), len(redis.failures())) == (2500, 1)

    fail(redis, record("Other"))
    page.browser.find_element("name", "search").send_keys("NEEDLE\n")
    page.shows("Retry matching")
    page.click("Rare")
    page.shows("app.py:1")
    page.confirm("Remove")
    page.shows("Removed 1 failure.")
    assert [failure["payload"]["class"] for failure in redis.failures()] == ["Other"]


def test_queues_and_delayed_jobs_can_be_changed(page, redis, client, ledger):
    page.open("/queues")
    page.click("Pause")
    page.shows("Paused default.")
    client.enqueue("Note", "unwanted")
    client.enqueue("Note", "later", delay=600)
    page.open("/queue?queue=default")
    page.confirm("Remove", "//table")
    page.shows("Removed 1 job.")
    page.click("Resume")
    page.shows("Resumed default.")
    page.click("Delayed", "//nav")
    page.click("Run now")
    until(lambda: ledger.values() == ["later"])


def test_job_text_stays_text_and_fits_a_phone(page, redis, client):
    text = '"><b id=leak>' + "x" * 300
    fail(redis, record(text, text, exception=text, error=text, backtrace=[text], queue=text))
    client.enqueue(text, text, queue=text)
    client.enqueue(text, text, queue=text, delay=600)
    phone = {"width": 375, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    page.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
    for path, link in [("/", ""), ("/delayed", ""), ("/queues", "td a"), ("/failed", "a.line")]:
        page.open(path)
        for is_followed in [False, True] if link else [False]:
            if is_followed:
                page.browser.get(page.script(f"document.querySelector('{link}').href"))
            page.shows("<b id=leak>")
            assert not page.script("document.getElementById('leak')")
            assert page.script("document.documentElement.scrollWidth") <= 375, path
    page.browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
