"""A real S3 server (moto's) on loopback, in another process, that records what it is asked.

with s3_server(latency=0.02) as server:
    url = server.upload(folder)
    emohevrdb.load("static-image", root=url, storage_options=server.storage_options)
"""

import json
import os
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

KEY, SECRET = "test-access-key", "test/secret+of-the-loopback-server"
_CONTROL = "/_control"
_ERROR_XML = "<Error><Code>{}</Code><Message>Injected</Message></Error>"
# The status, the body, and the number of bytes that Content-Length specifies beyond the body.
_FAILURE_RESPONSES = {
    "SlowDown": ("503 Slow Down", _ERROR_XML.format("SlowDown"), 0),
    "InternalError": ("500 Internal Server Error", _ERROR_XML.format("InternalError"), 0),
    "invalid XML": ("429 Too Many Requests", "<Error", 0),
    "truncated body": ("200 OK", "<", 99),
}


class S3Server:
    def __init__(self, endpoint):
        self.endpoint = endpoint
        self.storage_options = {
            "key": KEY,
            "secret": SECRET,
            "endpoint_url": endpoint,
            "client_kwargs": {"region_name": "us-east-1"},
        }

    def upload(self, path, url=None):
        """Store a folder or a file at `url`, or in a new bucket, and return its URL."""
        path = Path(path).absolute()
        url = url or f"s3://bucket-{uuid.uuid4().hex[:8]}/{path.name}"
        self._control(upload=[str(path), url])
        return url

    def set_latency(self, seconds):
        """Delay every request by this much."""
        self._control(latency=seconds)

    def gather(self, count):
        """Hold the next downloads until `count` of them are waiting, or ten seconds have passed."""
        self._control(gather=count)

    def inject_failures(self, failure, count, request_type=None):
        """Fail the next `count` requests of `request_type`, or of any type if it is None.

        `failure` is a key of `_FAILURE_RESPONSES`.
        """
        self._control(failures=[failure, count, request_type])

    def take_requests(self):
        """Counts since the last call: `list`, `get`, `head`, `other`, and `most_at_once`."""
        return self._control(take=True)

    def _control(self, **command):
        opener = build_opener(ProxyHandler({}))
        with opener.open(self.endpoint + _CONTROL, json.dumps(command).encode()) as response:
            return json.load(response)


@contextmanager
def s3_server(latency=0.0):
    """Start the server, with `latency` seconds added to each request, and stop it afterwards."""
    environment = {key: value for key, value in os.environ.items() if not key.startswith("AWS_")}
    with subprocess.Popen(
        [sys.executable, __file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=environment | {"AWS_EC2_METADATA_DISABLED": "true"},
    ) as process:
        try:
            server = S3Server(f"http://127.0.0.1:{int(process.stdout.readline())}")
            server.set_latency(latency)
            yield server
        finally:
            process.kill()


class _Recorder:
    """moto's S3 application, behind a counter and a delay."""

    def __init__(self):
        from moto.moto_server.werkzeug_app import create_backend_app

        self.application = create_backend_app("s3")
        self.lock = threading.Lock()
        self.latency, self.active = 0.0, 0
        self.wanted, self.gathered = 0, threading.Event()
        self.counts = {}
        self.failure, self.failure_count, self.failing_request_type = None, 0, None
        self.control(take=True)

    def __call__(self, environ, start_response):
        if environ["PATH_INFO"] == _CONTROL:
            command = json.loads(environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"])))
            answer = json.dumps(self.control(**command)).encode()
            start_response("200 OK", [("Content-Length", str(len(answer)))])
            return [answer]
        kind = {"GET": "get", "HEAD": "head"}.get(environ["REQUEST_METHOD"], "other")
        kind = "list" if "list-type" in environ["QUERY_STRING"] else kind
        with self.lock:
            self.active += 1
            self.counts[kind] += 1
            self.counts["most_at_once"] = max(self.counts["most_at_once"], self.active)
            is_failing = self.failure_count > 0 and self.failing_request_type in (None, kind)
            self.failure_count -= is_failing
        try:
            if is_failing:
                status, body, missing_bytes = _FAILURE_RESPONSES[self.failure]
                start_response(status, [("Content-Length", str(len(body) + missing_bytes))])
                return [body.encode()]
            if self.active < self.wanted:
                self.gathered.wait(10)
            self.gathered.set()
            time.sleep(self.latency)
            return list(self.application(environ, start_response))
        finally:
            with self.lock:
                self.active -= 1

    def control(self, upload=None, latency=None, gather=None, failures=None, take=False):
        counts = self.counts
        if failures:
            self.failure, self.failure_count, self.failing_request_type = failures
        if upload:
            _store(Path(upload[0]), *upload[1].removeprefix("s3://").split("/", 1))
        if latency is not None:
            self.latency = latency
        if gather:
            self.wanted, self.gathered = gather, threading.Event()
        if take:
            self.counts = dict.fromkeys(["list", "get", "head", "other", "most_at_once"], 0)
        return counts


def _store(path, bucket, key):
    """Straight into moto's store: a request per file would take longer than the tests."""
    from moto.core import DEFAULT_ACCOUNT_ID
    from moto.s3.models import s3_backends

    backend = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]
    if bucket not in backend.buckets:
        backend.create_bucket(bucket, "us-east-1")
    if path.is_file():
        backend.put_object(bucket, key, path.read_bytes())
    for folder, _, names in os.walk(path, followlinks=True):
        for file in (Path(folder, name) for name in names):
            name = f"{key}/{file.relative_to(path).as_posix()}"
            backend.put_object(bucket, name, file.read_bytes())


def _serve():
    import logging

    from werkzeug.serving import make_server

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, _Recorder(), threaded=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.port, flush=True)
    sys.stdin.read()  # ends when the parent does, however it dies


if __name__ == "__main__":
    _serve()
