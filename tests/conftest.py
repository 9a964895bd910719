import compileall
import itertools

import pytest

import resqd
from resqd.admin import Admin
from resqd.system import PACKAGE
from tests.support.daemon import Daemon, Ledger
from tests.support.proxy import Proxy
from tests.support.redis_server import RedisServer


def pytest_sessionstart():
    """Under PYTHONDONTWRITEBYTECODE, each of the many interpreters that tests start would compile resqd."""
    compileall.compile_dir(PACKAGE, quiet=2)


@pytest.fixture
def new_redis(tmp_path):
    """Makes private Redis servers that are not yet started."""
    servers, numbers = [], itertools.count()

    def make(*options, **more):
        servers.append(RedisServer(tmp_path / f"redis{next(numbers)}", *options, **more))
        return servers[-1]

    yield make
    for server in servers:
        server.kill()


@pytest.fixture
def redis(new_redis):
    return new_redis().start()


@pytest.fixture
def client(redis):
    made = resqd.Client(redis.url)
    yield made
    made.close()


@pytest.fixture
def admin(redis):
    made = Admin(redis.url)
    yield made
    made.close()


@pytest.fixture
def ledger(tmp_path):
    return Ledger(tmp_path / "ledger")


@pytest.fixture
def new_daemon(tmp_path, redis, ledger):
    """Makes daemons that are not yet started. Each has its own state folder, like a host of its own."""
    daemons, numbers = [], itertools.count()

    def make(**settings):
        daemons.append(Daemon(tmp_path / f"host{next(numbers)}", redis.url, ledger))
        return daemons[-1].configure(**settings)

    yield make
    for daemon in daemons:
        daemon.close()
    for daemon in daemons:
        assert not daemon.log.exists() or b"daemon.bug" not in daemon.log.read_bytes(), daemon.log.read_text()


@pytest.fixture
def daemon(new_daemon):
    return new_daemon()


@pytest.fixture
def proxy(redis):
    made = Proxy(redis.port)
    yield made
    made.close()
