"""Visitors of the dashboard: a plain HTTP client, and Chromium."""

import os
import re
from typing import NamedTuple
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

PASSWORD = "correct hörse"


class Reply(NamedTuple):
    status: int
    url: str
    text: str
    headers: dict


class Visitor:
    def __init__(self, url):
        self.url, self._opener = url, build_opener(ProxyHandler({}), HTTPCookieProcessor())

    @classmethod
    def of(cls, daemon, count=1):
        """Once the daemon's web process has started that many times."""
        return cls(f"http://127.0.0.1:{daemon.await_event('web.listening', count)[-1]['port']}")

    def get(self, path, form=None):
        try:
            reply = self._opener.open(self.url + path, form and urlencode(form).encode(), timeout=60)
        except HTTPError as refusal:
            reply = refusal
        with reply:
            return Reply(reply.status, reply.url.removeprefix(self.url), reply.read().decode(), reply.headers)

    def post(self, path, **form):
        token = re.search(r'name="token" value="(\w+)"', self.get("/login").text)[1]
        return self.get(path, {"token": token} | form)

    def log_in(self):
        assert self.post("/login", password=PASSWORD).url == "/"
        return self


def with_dashboard(daemon, port=0):
    (daemon.folder / "password").write_text(f"{PASSWORD}\n", encoding="utf-8")
    return daemon.configure(web={"listen": f"127.0.0.1:{port}", "password_file": "password"})


def chromium(program, driver):
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = program
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-sync"
    flags += " disable-component-update disable-dev-shm-usage no-proxy-server window-size=1440,1000"
    for flag in flags.split() + ["no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(f"--{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
    return webdriver.Chrome(options, webdriver.ChromeService(driver))
