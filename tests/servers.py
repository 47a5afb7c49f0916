"""Real SFTP and FTP servers in a process of their own, and a web server that can misbehave.

All listen on loopback only, and serve a folder read-only.
"""

import http.server
import io
import logging
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from pathlib import Path

USER, PASSWORD = "reader", "loopback-only"


@contextmanager
def file_server(protocol, folder):
    """Yields the URL of `folder`, and the storage options for it."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, __file__, protocol, folder], **pipes) as process:
        try:
            options = {"username": USER, "password": PASSWORD}
            if protocol == "sftp":
                options |= {"allow_agent": False, "look_for_keys": False}
            yield f"{protocol}://127.0.0.1:{int(process.stdout.readline())}/", options
        finally:
            process.kill()


class WebServer(http.server.ThreadingHTTPServer):
    """`answer(path)` gives None to serve the file, a status, "drop" or "stall"."""

    request_queue_size = 128

    def __init__(self, folder, *, supports_ranges=False):
        super().__init__(("127.0.0.1", 0), partial(_Handler, directory=folder))
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answer = lambda path: None
        self.supports_ranges = supports_ranges
        self.is_stalled, self.is_ending = threading.Event(), threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01]).start()
        return self

    def __exit__(self, *_):
        self.is_ending.set()
        self.shutdown()
        self.server_close()


class _Handler(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        answer = self.server.answer(self.path)
        if answer is None:
            is_range = self.server.supports_ranges and "Range" in self.headers
            return self.send_range_head() if is_range else super().send_head()
        if answer == "stall":
            self.server.is_stalled.set()
            self.server.is_ending.wait(120)
        elif answer != "drop":
            self.send_error(answer)
        return None

    def send_range_head(self):
        data = Path(self.translate_path(self.path)).read_bytes()
        start, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        if not (body := data[start : last + 1]):
            return self.send_error(416)
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {start}-{start + len(body) - 1}/{len(data)}")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        return io.BytesIO(body)

    def log_message(self, *_):
        pass


def _serve_sftp(folder):
    import asyncio

    import asyncssh

    class Login(asyncssh.SSHServer):
        def password_auth_supported(self):
            return True

        def validate_password(self, username, password):
            return (username, password) == (USER, PASSWORD)

    async def serve():
        server = await asyncssh.listen(
            "127.0.0.1",
            0,
            server_factory=Login,
            server_host_keys=[asyncssh.generate_private_key("ssh-ed25519")],
            sftp_factory=partial(asyncssh.SFTPServer, chroot=os.fsencode(folder)),
            gss_host=None,
        )
        print(server.get_port(), flush=True)
        await server.wait_closed()

    asyncio.run(serve())


def _serve_ftp(folder):
    from pyftpdlib import authorizers, handlers, servers

    logging.basicConfig(level=logging.ERROR)
    handlers.FTPHandler.authorizer = authorizers.DummyAuthorizer()
    handlers.FTPHandler.authorizer.add_user(USER, PASSWORD, folder)
    handlers.FTPHandler.auth_failed_timeout = 0.001
    server = servers.FTPServer(("127.0.0.1", 0), handlers.FTPHandler)
    print(server.address[1], flush=True)
    server.serve_forever()


if __name__ == "__main__":
    serve = {"sftp": _serve_sftp, "ftp": _serve_ftp}[sys.argv[1]]
    threading.Thread(target=serve, args=[sys.argv[2]], daemon=True).start()
    sys.stdin.read()  # ends when the parent does, however it dies
