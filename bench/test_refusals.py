"""How quickly oversized requests are refused, by a server that may grow by only 256 MB."""

import gzip
import json

import psutil
import pytest

from sidecar.api.body import zstd
from sidecar.core import limits
from tests.support.samples import call, nouls
from tests.support.serving import sidecar

ZEROS = bytes(2**24)


def encoded(body):
    return json.dumps(body).encode(), "identity"


CASES = {
    "gzip bomb, 1 GB": lambda: (gzip.compress(ZEROS) * 64, "gzip"),
    "zstd bomb, 16 GB": lambda: (zstd.compress(ZEROS) * 1024, "zstd"),
    "nesting, 2 million": lambda: (b"[" * 2_000_000, "identity"),
    "nesting x10": lambda: (b'{"state":' + b"[" * 640 + b"]" * 640 + b"}", "identity"),
    "body x10": lambda: encoded(call("x" * 10 * limits.BODY_BYTES)),
    "questions x10": lambda: encoded(nouls(10 * limits.QUESTIONS)),
    "options x10": lambda: encoded(
        call("x", {"q": {"type": "choice", "criteria": [*range(2550)]}})
    ),
    "tokens x10": lambda: encoded(nouls(10 * limits.REQUEST_TOKENS // 512, "word " * 600)),
    "tokens x2, within the other limits": lambda: encoded(nouls(2000, "word " * 600)),
}


@pytest.mark.skipif(not psutil.LINUX, reason="the memory cap needs prlimit")
@pytest.mark.parametrize("case", CASES)
def test_refusal(benchmark, small, case):
    raw, encoding = CASES[case]()
    with sidecar(small) as (process, client):
        client.post("/decisions", json=call(model="auto")).raise_for_status()
        server = psutil.Process(process.pid)
        cap = server.memory_info().data + 2**28
        server.rlimit(psutil.RLIMIT_DATA, (cap, cap))
        options = {"content": raw, "headers": {"Content-Encoding": encoding}}
        response = benchmark.pedantic(client.post, ("/decisions",), options, rounds=3)
        assert response.status_code in (400, 413)
        assert client.post("/decisions", json=call()).status_code == 200
