"""Backends other than S3, and servers that fail, refuse or stall."""

import gc
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import traceback
from collections import Counter
from contextlib import contextmanager

import pytest

import emohevrdb
from emohevrdb import NotFoundError, load
from emohevrdb.storage import connection
from tests.archives import DI, SFEA_CSV, SI, assert_same_data, files_of, pack
from tests.processes import hear_ctrl_c
from tests.servers import PASSWORD, WebServer, file_server
from tests.workers import assert_workers_read

pytestmark = pytest.mark.timeout(120)
STILLS = "static-image"


@pytest.fixture(scope="module")
def served(tiny_root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("served")
    for subset in (SI, DI, SFEA_CSV):
        shutil.copytree(tiny_root / subset, folder / "lab/copy" / subset)
    (folder / "lab/notes").write_text("beside the dataset")
    pack(folder / "download.zip", files_of(tiny_root, SI))
    return folder


@pytest.fixture(scope="module", params=["sftp", "ftp"])
def server(request, served):
    with file_server(request.param, served) as started:
        yield started


@pytest.fixture
def web(served):
    with WebServer(served / "lab/copy") as started:
        yield started


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr(connection, "PAUSES_SECONDS", [0] * len(connection.PAUSES_SECONDS))


@pytest.mark.parametrize(
    ("task", "path"),
    [("static-multimodal", "lab"), ("dynamic-image", "lab/copy"), (STILLS, "download.zip")],
)
def test_a_backend_with_one_socket(server, tiny_root, task, path):
    url, options = server
    remote = load(task, "test", url + path, storage_options=options)
    assert_same_data(remote[:3], load(task, "test", tiny_root)[:3])


@pytest.mark.parametrize("start_method", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_workers_and_caches_over_one_socket(server, tiny_root, tmp_path, start_method):
    url, options = server
    remote, again = (load(STILLS, "test", url + "lab/copy", storage_options=options) for _ in "ab")
    assert_workers_read(remote, load(STILLS, "test", tiny_root), start_method)
    assert remote.fingerprint() == again.fingerprint()


def test_a_refused_login_and_an_absent_folder_are_told_apart(server):
    url, options = server
    with pytest.raises(NotFoundError, match="no such folder"):
        load(STILLS, "test", url + "typo", storage_options=options)
    with pytest.raises(NotFoundError, match="access is denied") as caught:
        load(STILLS, "test", url, storage_options=options | {"password": f"{PASSWORD}!"})
    assert PASSWORD not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("failure", [pytest.param(503, marks=pytest.mark.slow), 429, "drop"])
def test_a_passing_failure_is_tried_again(web, tiny_root, failure):
    asked = Counter()

    def fail_twice(path):
        path = path.rstrip("/")  # a folder is asked for again after a redirect
        asked[path] += 1
        return failure if "Fear" in path and asked[path] <= 2 else None

    web.answer = fail_twice
    assert_same_data(load(STILLS, "test", web.url), load(STILLS, "test", tiny_root))


def test_a_lasting_failure_ends_after_a_few_tries(web, no_pauses):
    data, asked = load(STILLS, "test", web.url), []
    web.answer = lambda path: asked.append(path) or 503
    with pytest.raises(NotFoundError, match=rf"{data.ids[0]}.*failed 4 times.*503") as caught:
        data[0].read_pixels()
    assert isinstance(caught.value, emohevrdb.ServerError)
    assert len(asked) == 4


@pytest.mark.parametrize("wrapper", ["", "zip://::"])
def test_a_failing_server_leaves_no_credentials_in_the_log(wrapper, web, no_pauses, caplog):
    web.answer = lambda path: 503
    with pytest.raises(emohevrdb.ServerError):
        load(STILLS, "test", f"{wrapper}{web.url}/a.zip?signature=abcdef")
    assert "abcdef" not in caplog.text


def test_a_folder_that_cannot_be_listed_is_never_left_out(web, no_pauses):
    web.answer = lambda path: "drop" if "Fear" in path else None
    with pytest.raises(NotFoundError, match="Fear"):
        load(STILLS, "test", web.url, allow_partial=True)


@pytest.mark.parametrize("status", [401, 403])
@pytest.mark.parametrize("path", ["", "/download.zip"])
def test_a_refusal_is_not_called_absence(web, status, path):
    web.answer = lambda _: status
    with pytest.raises(NotFoundError, match=rf"access is denied.*{status}") as caught:
        load(STILLS, "test", web.url + path)
    assert type(caught.value) is emohevrdb.AccessError


def test_an_error_shows_the_endpoint_but_no_key(no_pauses):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
        options = {"endpoint_url": endpoint, "key": "the-key", "secret": "the-secret"}
        options["config_kwargs"] = {"retries": {"max_attempts": 0}}
        with pytest.raises(NotFoundError, match=endpoint) as caught:
            load(STILLS, "test", "s3://bucket/copy", storage_options=options)
    assert "the-" not in str(caught.value)


READS = {
    "batch": "emohevrdb.load('static-image', 'test', url).to_numpy()",
    "cache": "emohevrdb.load('static-image', 'test', url).cached('scratch')",
    "validate": "emohevrdb.validate(url)",
}


@contextmanager
def stalled_program(web, code, **options):
    """Yields the process once the server has stalled on one of its images."""
    web.answer = lambda path: "stall" if path.endswith(".jpg") else None
    command = [sys.executable, "-c", code]
    with subprocess.Popen(command, preexec_fn=hear_ctrl_c, **options) as process:
        try:
            assert web.is_stalled.wait(60)
            yield process
        finally:
            process.kill()


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize(
    "read",
    ["batch", *(pytest.param(read, marks=pytest.mark.slow) for read in ("cache", "validate"))],
)
def test_ctrl_c_ends_a_read_from_a_stalled_server(web, tmp_path, read):
    code = f"import emohevrdb; url = {web.url!r}; {READS[read]}"
    with stalled_program(web, code, cwd=tmp_path, stderr=subprocess.PIPE) as process:
        process.send_signal(signal.SIGINT)
        assert b"KeyboardInterrupt" in process.communicate(timeout=15)[1]


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.slow
def test_ctrl_c_counts_whichever_thread_the_system_gives_it_to(web):
    code = f"""if True:
        import signal, sys, threading, emohevrdb
        def interrupt_this_thread():
            sys.stdin.read()
            signal.raise_signal(signal.SIGINT)
        threading.Thread(target=interrupt_this_thread).start()
        url = {web.url!r}
        {READS["batch"]}
    """
    with stalled_program(web, code, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        time.sleep(0.3)  # until the main thread waits
        assert b"KeyboardInterrupt" in process.communicate(timeout=15)[1]


@pytest.mark.slow
def test_caches_of_a_server_without_dates_go_only_once_unused(web, tmp_path, run_python):
    def files():
        return set(tmp_path.rglob("*.pixels"))

    cached = load(STILLS, "test", web.url).cached(tmp_path)
    (in_use,) = files()
    code = f"import emohevrdb; emohevrdb.load({STILLS!r}, 'test', {web.url!r}).cached('.')"
    run_python("-c", code, cwd=tmp_path)
    assert in_use in files()
    del cached
    gc.collect()
    run_python("-c", code, cwd=tmp_path)
    assert len(files()) == 1


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.slow
def test_reading_goes_on_after_ctrl_c_as_in_a_notebook(web, tiny_root):
    code = f"""if True:
        import emohevrdb
        try:
            emohevrdb.load("static-image", "test", {web.url!r}).to_numpy()
        except KeyboardInterrupt:
            local = emohevrdb.load("static-image", "test", {str(tiny_root)!r})
            print(len(local.to_numpy()["image"]))
    """
    with stalled_program(web, code, stdout=subprocess.PIPE) as process:
        time.sleep(0.3)  # until it has handed out all its jobs, and waits
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=15)[0] == b"14\n"


@pytest.mark.parametrize("wrapper", ["dir://copy", "filecache"])
def test_a_wrapper_around_one_socket(server, tiny_root, tmp_path, wrapper):
    url, options = server
    options = {url.partition(":")[0]: options}
    if wrapper == "filecache":
        options[wrapper] = {"cache_storage": str(tmp_path)}
    remote = load(STILLS, "test", f"{wrapper}::{url}lab", storage_options=options)
    assert_same_data(remote, load(STILLS, "test", tiny_root))


def test_a_tar_file_through_fsspec(tiny_root, tmp_path):
    archive = shutil.make_archive(tmp_path / "download", "tar", tiny_root, SI)
    remote = load(STILLS, "test", f"tar://::file://{archive}")
    assert_same_data(remote, load(STILLS, "test", tiny_root))
