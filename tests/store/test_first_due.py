"""When the next delayed job or retry is due."""

from resqd.store import job_lists
from resqd.store.server import Server


def test_a_set_that_empties_while_it_is_read_is_left_out(redis, monkeypatch):
    server = Server.at(redis.url)
    redis.client.zadd(server.keys.waiting, {"retry": 5})
    redis.client.zadd(server.keys.delayed_seconds, {"9": 9})
    assert job_lists.first_due(server) == 5

    def call_once_promoted(*command):
        redis.client.delete(server.keys.waiting)
        return Server.call(server, *command)

    monkeypatch.setattr(server, "call", call_once_promoted)
    assert job_lists.first_due(server) == 9
