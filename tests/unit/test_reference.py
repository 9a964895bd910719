"""The generated reference, and the config that the package ships."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

import click

from resqd import config
from resqd.cli.app import app
from resqd.reference import roff
from resqd.reference.sections import entries

CHECKOUT = Path(__file__).parents[2]


def generate(name):
    command = [sys.executable, "-m", "resqd.reference", name]
    return subprocess.run(command, cwd=CHECKOUT, check=True, capture_output=True, text=True).stdout


def test_the_configuration_page_has_not_drifted():
    assert (CHECKOUT / "docs/configuration.md").read_text() == generate("markdown"), "run `make docs`"


def test_the_documented_values_make_a_valid_config():
    lines = []
    for entry in entries():
        lines.append(entry.heading)
        keys = (key for key in entry.keys if key.name != "every")  # It excludes cron.
        lines += [f"{key.name} = {key.example or key.default}" for key in keys]
    text = "\n".join(lines).replace("redis://", "rediss://")  # The TLS files ask for it.
    loaded = config.parse(tomllib.loads(text), Path("resqd.toml"))
    assert loaded.pool["NAME"].weights == {"critical": 3, "default": 1}
    assert loaded.redis.sentinel.master == "mymaster"


def test_the_man_page_has_every_command_and_option():
    parts = generate("resqd.1").replace(r"\-", "-").split('.SS "')

    def check(path, group):
        for name, command in group.commands.items():
            part = next(part for part in parts if part.startswith(f"{path} {name} [OPTIONS]"))
            options = [one for one in command.params if isinstance(one, click.Option) and not one.hidden]
            assert [flag for option in options for flag in option.opts if flag not in part] == []
            if isinstance(command, click.Group):
                check(f"{path} {name}", command)

    check("resqd", app)


def test_text_cannot_become_a_roff_request():
    assert roff.verbatim(".so file\n'a\\b") == ".PP\n.nf\n\\&.so file\n\\(aqa\\eb\n.fi"


def test_the_shipped_config_is_valid_with_its_comments_switched_on():
    text = re.sub(r"^# (\w+ = )", r"\1", (CHECKOUT / "etc/resqd.toml").read_text(), flags=re.MULTILINE)
    loaded = config.parse(tomllib.loads(text), Path("resqd.toml"))
    assert loaded.pool["default"].queues == ("resqd-sample",)
    assert loaded.pool["default"].concurrency == 4
