import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.package import roots
from tests.package.container import Container
from tests.package.service import Service
from tests.support.waiting import lacking

CHECKOUT = Path(__file__).parents[2]

_RESET = """
systemctl kill --signal KILL resqd 'resqd@*' || true
systemctl stop resqd 'resqd@*' || true
rm -rf /etc/resqd /etc/systemd/system/resqd* /srv/* /opt/* /home/*
dpkg --purge resqd
systemctl start redis-server
redis-cli flushall
"""


@pytest.fixture(scope="session")
def deb():
    tools = ["debootstrap", "debian-archive-keyring", "systemd-container", "lintian"]
    subprocess.run([CHECKOUT / ".ci/apt-install", *tools], check=True)
    built = list(CHECKOUT.glob("dist/resqd_*_all.deb"))
    assert len(built) == 1, "run `make deb` first"
    return built[0]


@pytest.fixture(scope="session", params=roots.RELEASES)
def container(request, deb, tmp_path_factory):
    if os.geteuid():
        lacking("root, which booting a container takes,")
    root = tmp_path_factory.mktemp("roots") / request.param
    roots.copy_root(roots.RELEASES[request.param], deb, root)
    made = Container(root)
    try:
        made.boot()
        yield made
    finally:
        made.close()
        shutil.rmtree(root)


@pytest.fixture
def host(container):
    """A container where the package has just been installed, with nothing that it merely recommends."""
    container.run("apt-get install --yes --no-install-recommends /root/resqd.deb")
    yield container
    container.run(_RESET)


@pytest.fixture
def service(host):
    """The main unit, set up for the probe jobs but not yet started."""
    return Service(host).configure()
