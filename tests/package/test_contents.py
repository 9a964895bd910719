"""What the .deb holds."""

import subprocess

from resqd.version import VERSION
from tests.package.conftest import CHECKOUT


def output(*command):
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_lintian_has_no_error_or_warning(deb):
    done = subprocess.run(["lintian", "--fail-on", "error,warning", deb], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_it_has_the_version_of_the_code(deb):
    assert output("dpkg-deb", "--field", deb, "Version").strip() == VERSION


def test_it_holds_every_file_of_resqd_and_no_other_library(deb):
    paths = [line.split()[5] for line in output("dpkg-deb", "--contents", deb).splitlines()]
    packed = {path.partition("dist-packages/")[2] for path in paths if not path.endswith("/")}
    files = (file for file in CHECKOUT.glob("resqd/**/*") if file.is_file() and file.suffix != ".pyc")
    assert {path for path in packed if path and not path.startswith("resqd-")} == {
        str(file.relative_to(CHECKOUT)) for file in files
    }


def test_the_two_units_differ_only_in_names():
    main, template = ((CHECKOUT / f"systemd/{name}.service").read_text() for name in ("resqd", "resqd@"))
    for instance_form, plain in {"resqd-%i": "resqd", "resqd/%i": "resqd", " (%i)": "", "@NAME": ""}.items():
        template = template.replace(instance_form, plain)
    assert template == main
