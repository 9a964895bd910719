"""The locks that other Resques' uniqueness plugins take at enqueue, and that a worker must release.

Their keys come from the producer's own JSON text, so they are cut from the payload, never re-encoded.
"""

import json
import re
from hashlib import md5

from resqd.model.queue_names import base_name
from resqd.wire.priority import split_member

_RUBY = re.compile(rb'\{"class":"[^"]*","args":\[')
_NODE = re.compile(rb'\{"class":"([^"]*)","queue":"([^"]*)","args":')

_token = json.JSONDecoder().raw_decode


def lock_names(payload: bytes, queue: str, priority_suffix: str = "") -> list[bytes]:
    """The keys, without the namespace, that may hold a lock for this payload."""
    if node := _NODE.match(payload):  # node-resque's QueueLock
        return [b"lock:%s:%s:%s" % (node[1], node[2], payload[node.end() : -1])]
    if ruby := _RUBY.match(payload):  # resque_solo and resque-loner
        body = split_member(payload)[0]
        if b"{" in body[ruby.end() :]:
            try:
                body = ruby[0] + _sort_hashes(body[ruby.end() :].decode()).encode()
            except (ValueError, IndexError, RecursionError):
                return []
        digest = md5(body, usedforsecurity=False).hexdigest()
        names = [queue]
        if priority_suffix and b"{{priority}:" in ruby[0]:
            # The lock names the queue as the caller did: `enqueue` adds the suffix, `enqueue_to` need not.
            names = [base := base_name(queue, priority_suffix), base + priority_suffix]
        keys = (f"{plugin}:queue:{name}:job:{digest}" for name in names for plugin in ("solo", "loners"))
        return [key.encode(errors="surrogateescape") for key in keys]
    return []


def _sort_hashes(text: str) -> str:
    """The rest of a compact argument list, with each top-level hash as sorted [key, value] pairs."""
    arguments, at = [], 0
    while text[at] != "]":
        start = at = at + (text[at] == ",")
        if text[at] != "{":
            at = _token(text, at)[1]
            arguments.append(text[start:at])
            continue
        pairs = []
        at += 1
        while text[at] != "}":
            start = at + (text[at] == ",")
            key, colon = _token(text, start)
            at = _token(text, colon + 1)[1]
            pairs.append((str(key), f"[{text[start:colon]},{text[colon + 1 : at]}]"))
        at += 1
        arguments.append("[" + ",".join(pair for _, pair in sorted(pairs)) + "]")
    return ",".join(arguments) + text[at:]
