"""The manual's code and config examples work, and its links lead somewhere."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import tomli

from resqd import config
from tests.support.producers import pip_installed

ROOT = Path(__file__).parents[2]
PAGES = {page.name: page for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "toml")])
def test_config_examples_are_valid(page):
    for block in blocks(page, "toml"):
        assert config.parse(tomli.loads(block), Path("/etc/resqd.toml")).given


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")])
def test_code_examples_run(page, daemon, redis):
    """A block that starts with a file name is that file. Any other is a script."""
    code, scripts, modules = daemon.folder / "code", [], []
    for block in blocks(page, "python"):
        if named := re.match(r"# (\S+)\.py\n", block):
            (code / named[1]).parent.mkdir(parents=True, exist_ok=True)
            (code / f"{named[1]}.py").write_text(block)
            modules.append(named[1].replace("/", "."))
        else:
            block = block.replace("/etc/resqd.toml", str(daemon.file))
            scripts.append(block.replace("redis://127.0.0.1:6379/0", redis.url))
    path = [
        str(code),
        *([str(pip_installed("django==5.2.*", "sentry-sdk"))] if "django" in PAGES[page].read_text() else []),
    ]
    environment = daemon.environment | {"PYTHONPATH": os.pathsep.join(path), "RESQD_CONFIG": str(daemon.file)}
    tests = [["-m", "pytest", code / f"{name}.py"] for name in modules if name.startswith("test_")]
    for arguments in [*(["-c", script] for script in scripts), *tests]:
        done = subprocess.run(
            [sys.executable, *arguments], env=environment, capture_output=True, cwd=daemon.folder
        )
        assert done.returncode == 0, done.stdout + done.stderr
    if modules:
        assert "works" in daemon.configure(jobs={"path": path, "modules": modules}).command("check").stdout


def test_the_readmes_first_job(daemon, redis):
    [source] = blocks("README.md", "python")
    daemon.write_jobs(source).configure(default={"queues": ["greetings"]}).start()
    daemon.command("enqueue", "Greet", "Ada")
    assert daemon.await_event("job.output")[0]["text"] == "Hello, Ada"


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", PAGES[page].read_text())
    assert [target for target in targets if not (PAGES[page].parent / target).exists()] == []
