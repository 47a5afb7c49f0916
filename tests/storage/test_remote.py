import http.server
import pickle
import shutil
import threading
import traceback
import zipfile
from functools import partial

import fsspec
import pytest
from pydantic import SecretStr

from emohevrdb import CorruptFileError, NotFoundError, ServerError, Task, load
from emohevrdb.core.root import locate
from emohevrdb.storage import connection
from tests.archives import DI, PASSWORD, SFEA, SI, assert_same_data, files_of, pack
from tests.s3_server import KEY, SECRET, s3_server
from tests.servers import WebServer
from tests.workers import assert_workers_read


@pytest.fixture(scope="module")
def server():
    with s3_server() as started:
        yield started


@pytest.fixture(scope="module")
def url(server, tiny_root):
    return server.upload(tiny_root)


@pytest.fixture
def remote(server, url):
    return partial(load, split="test", root=url, storage_options=server.storage_options)


@pytest.fixture
def local(tiny_root):
    return partial(load, split="test", root=tiny_root)


@pytest.fixture
def stills(tiny_root, tmp_path):
    return shutil.copytree(tiny_root / SI, tmp_path / SI)


@pytest.fixture
def web(tmp_path):
    """The standard library's file server, which ignores byte ranges."""

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(Quiet, directory=tmp_path)
    ) as started:
        threading.Thread(target=started.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{started.server_port}"
        started.shutdown()


@pytest.mark.parametrize("task", Task)
def test_every_task(task, remote, local):
    assert remote(task).ids == local(task).ids
    assert_same_data(remote(task)[[1, 0]], local(task)[[1, 0]])


def test_subset_or_bucket_as_the_root(server, url, remote, local, tiny_root):
    server.upload(tiny_root / SI, f"s3://whole-bucket/{SI}")
    for root in (f"{url}/{SI}/", "s3://whole-bucket", "s3://whole-bucket/"):
        assert_same_data(remote("static-image", root=root)[:2], local("static-image")[:2])


def test_listing_takes_few_requests(server, remote):
    server.take_requests()
    dataset = remote("dynamic-image")
    listed = server.take_requests()
    # The root, its six subsets, and the 420 frames of the split in one page.
    assert listed["list"] <= 8
    assert listed["get"] + listed["head"] <= 2
    fingerprint = dataset.fingerprint()
    assert server.take_requests()["most_at_once"] == 0
    assert pickle.loads(pickle.dumps(dataset)).fingerprint() == fingerprint
    assert server.take_requests() == {"list": 1, "get": 0, "head": 0, "other": 0, "most_at_once": 1}


def test_a_wrapper_around_an_object_store_also_lists_in_few_requests(server, url, local):
    server.take_requests()
    options = {"s3": server.storage_options}
    dataset = load("dynamic-image", "test", f"dir://{DI}::{url}", storage_options=options)
    assert server.take_requests()["list"] <= 8
    assert dataset.ids == local("dynamic-image").ids


@pytest.mark.parametrize(
    ("task", "samples", "files"), [("static-image", 14, 14), ("dynamic-image", 1, 30)]
)
@pytest.mark.parametrize("way", ["batch", "loader", "zip"])
def test_a_batch_is_fetched_concurrently(
    way, task, samples, files, server, remote, tiny_root, tmp_path
):
    if way == "zip":
        members = files_of(tiny_root, SI if task == "static-image" else DI)
        root = server.upload(pack(tmp_path / "a.zip", members, method=zipfile.ZIP_STORED))
        remote = partial(remote, root=root)
    dataset = remote(task)[:samples]
    server.take_requests()
    server.gather(files)
    if way == "loader":
        from emohevrdb.torch import EmoHeVRDataset

        list(EmoHeVRDataset(dataset).loader(samples))
    else:
        dataset.to_numpy()
    requests = server.take_requests()
    assert requests == {"get": files, "most_at_once": files, "list": 0, "head": 0, "other": 0}


@pytest.mark.parametrize("start_method", ["fork", pytest.param("spawn", marks=pytest.mark.slow)])
def test_workers_with_latency(start_method, server, remote, local):
    server.set_latency(0.02)
    try:
        assert_workers_read(remote("static-image"), local("static-image"), start_method)
    finally:
        server.set_latency(0)


def test_encrypted_zips_behind_a_url(server, remote, local, tiny_root, tmp_path):
    for subset in (SI, SFEA):
        pack(tmp_path / f"{subset}.zip", files_of(tiny_root, subset), "aes")
    folder = server.upload(tmp_path)
    dataset = remote("static-multimodal", root=folder, password=PASSWORD)
    assert_workers_read(dataset, local("static-multimodal"), "fork")
    assert_same_data(dataset, local("static-multimodal"))
    server.take_requests()
    remote("static-image", root=f"{folder}/{SI}.zip", password=PASSWORD)
    requests = server.take_requests()
    assert requests["list"] == 0
    assert requests["get"] + requests["head"] < 20


def test_system_files_and_folder_markers(server, remote, local, stills, tmp_path):
    (stills / "test_set/Anger/.DS_Store").touch()
    root = server.upload(stills)
    for marker in ("", "test_set/", "test_set/Anger/"):
        server.upload(stills / "test_set/Anger/.DS_Store", f"{root}/{marker}")
    server.upload(stills / "test_set", f"{root}/test_set_old")
    assert_same_data(remote("static-image", root=root), local("static-image"))


def test_empty_and_oversized_files(server, remote, stills):
    empty, large = sorted(stills.glob("test_set/Anger/*"))
    empty.write_bytes(b"")
    large.write_bytes(bytes(5 << 20))
    root = server.upload(stills)
    dataset = remote("static-image", root=root)
    with pytest.raises(CorruptFileError, match=f"{root}/test_set/Anger/{empty.name}: .* is empty"):
        dataset[empty.stem].read_pixels()
    with pytest.raises(CorruptFileError, match="larger than"):
        dataset[large.stem].read_pixels()


def test_a_replaced_file_of_equal_size_changes_the_fingerprint(server, remote, stills):
    root = server.upload(stills)
    before = remote("static-image", root=root).fingerprint()
    assert remote("static-image", root=root).fingerprint() == before
    file = next(stills.glob("test_set/Anger/*"))
    file.write_bytes(file.read_bytes()[::-1])
    server.upload(file, f"{root}/test_set/Anger/{file.name}")
    assert remote("static-image", root=root).fingerprint() != before


def test_absent_bucket_folder_and_archive(remote, url):
    for root in ("s3://no-such-bucket/data", f"{url}/typo", f"{url}/typo.zip"):
        with pytest.raises(NotFoundError, match=root):
            remote("static-image", root=root)
    with pytest.raises(NotFoundError, match="Protocol not known"):
        load("static-image", root="typo://data")


def test_credentials_are_in_no_pickle_repr_or_file(server, remote, tmp_path, run_python):
    options = server.storage_options | {"secret": SecretStr(SECRET)}
    dataset = remote("static-image", storage_options=options)[:2]
    dataset.cached(tmp_path)
    (tmp_path / "pickle").write_bytes(pickle.dumps(dataset))
    (tmp_path / "repr").write_text(repr(vars(dataset._index.pixels.files.folder.storage)))
    for name, data in files_of(tmp_path).items():
        assert SECRET.encode() not in name.encode() + data
        assert KEY.encode() not in name.encode() + data
    code = "import pickle; pickle.load(open('pickle', 'rb'))[0].image"
    assert "Load it again" in run_python("-c", code, cwd=tmp_path, status=1).stderr


def test_web_server_with_credentials_in_the_url(web, stills, local):
    dataset = load("static-image", "test", f"http://me:hunter22@{web}/{SI}")
    assert_same_data(dataset, local("static-image"))
    assert b"hunter22" not in pickle.dumps(dataset)
    # Its listings do not say when a file changed, so nothing cached may be reused.
    again = load("static-image", "test", f"http://me:hunter22@{web}/{SI}")
    assert again.fingerprint() != dataset.fingerprint()


def test_errors_hold_no_credentials(web, tiny_root, tmp_path):
    pack(tmp_path / "a.zip", files_of(tiny_root, SI))
    for name, cause in (("a.zip", "cannot send part of a file"), ("none.zip", "cannot be read")):
        root = f"http://me:hunter22@{web}/{name}?signature=abcdef"
        with pytest.raises(NotFoundError, match=f"http://{web}/{name}: .*{cause}") as caught:
            load("static-image", "test", root)
        text = "".join(traceback.format_exception(caught.value))
        assert "hunter22" not in text
        assert "abcdef" not in text


def test_other_file_systems(tiny_root, local, tmp_path):
    memory = fsspec.filesystem("memory")
    files = files_of(tiny_root, SI)
    memory.pipe({f"/copy/{name}": data for name, data in files.items()})
    try:
        chained = f"zip://::file://{pack(tmp_path / 'a.bin', files)}"
        for root in ("memory://copy", f"file://{tiny_root}", chained):
            assert_same_data(load("static-image", "test", root), local("static-image"))
        assert locate("memory://copy/none").names() is None
    finally:
        memory.rm("/copy", recursive=True)


FILE_NAME, FILE_CONTENT = "data.bin", b"0123456789"
OPERATIONS = {
    "list": lambda root: root.names(),
    "stat": lambda root: root.storage.is_file((root / FILE_NAME).path),
    "read": lambda root: (root / FILE_NAME).read(100),
    "read_range": lambda root: root.storage.read_range((root / FILE_NAME).path, 3, 2),
}
EXPECTED_RESULTS = {"list": [FILE_NAME], "stat": True, "read": FILE_CONTENT, "read_range": b"234"}


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr(connection, "PAUSES_SECONDS", [0] * len(connection.PAUSES_SECONDS))


@pytest.fixture
def file_directory(tmp_path):
    (tmp_path / "served").mkdir()
    (tmp_path / "served" / FILE_NAME).write_bytes(FILE_CONTENT)
    return tmp_path / "served"


@pytest.fixture
def failing_server(server, no_backoff):
    server.take_requests()
    yield server
    server.inject_failures(None, 0)


def count_requests(server):
    requests = server.take_requests()
    return requests["list"] + requests["get"] + requests["head"]


@pytest.mark.parametrize(
    ("operation", "failure"),
    [
        *((operation, "SlowDown") for operation in OPERATIONS),
        ("read", "InternalError"),
        ("list", "invalid XML"),
        ("read", "truncated body"),
    ],
)
def test_s3_request_has_four_attempts(operation, failure, failing_server, file_directory):
    root = locate(failing_server.upload(file_directory), failing_server.storage_options)
    failing_server.inject_failures(failure, 1000)
    with pytest.raises(ServerError, match="failed 4 times"):
        OPERATIONS[operation](root)
    assert count_requests(failing_server) == 4
    failing_server.inject_failures(failure, 1)
    assert OPERATIONS[operation](root) == EXPECTED_RESULTS[operation]


@pytest.mark.parametrize(
    ("wrapper", "request_type"), [("dir://served", "list"), ("zip://", "head"), ("zip://", "get")]
)
def test_chained_s3_request_has_four_attempts(
    wrapper, request_type, failing_server, file_directory
):
    path = file_directory.parent
    if wrapper == "zip://":
        path = pack(file_directory / "a.zip", {FILE_NAME: FILE_CONTENT})
    url = f"{wrapper}::{failing_server.upload(path)}"
    options = {"s3": failing_server.storage_options}
    failing_server.inject_failures("SlowDown", 1000, request_type)
    with pytest.raises(ServerError, match="failed 4 times"):
        locate(url, options).names()
    assert failing_server.take_requests()[request_type] == 4
    failing_server.inject_failures("SlowDown", 1, request_type)
    assert locate(url, options).names() == [FILE_NAME]


def test_s3_retry_options_replace_the_default_policy(failing_server, file_directory):
    retries = {"total_max_attempts": 2}
    options = failing_server.storage_options | {"config_kwargs": {"retries": retries}}
    root = locate(failing_server.upload(file_directory), options)
    failing_server.inject_failures("SlowDown", 1000)
    with pytest.raises(ServerError, match="on every attempt"):
        OPERATIONS["read"](root)
    assert count_requests(failing_server) == 2


def test_s3_file_system_of_the_caller_still_retries(failing_server, file_directory):
    options, url = failing_server.storage_options, failing_server.upload(file_directory.parent)
    assert locate(f"dir://served::{url}", {"s3": options}).names() == [FILE_NAME]
    file_system = fsspec.filesystem("s3", **options)
    assert (file_system.retries, file_system.config_kwargs, len(file_system.dircache)) == (5, {}, 0)


@pytest.mark.parametrize(
    ("operation", "options", "request_count"),
    [
        ("list", {}, 4),
        ("stat", {}, 8),  # fsspec sends GET after each failed HEAD
        ("read", {}, 4),
        ("read_range", {}, 4),
        ("read", {"retries": 1, "retry_wait": 0}, 2),
        ("list", {"retries": 1, "retry_wait": 0}, 4),
    ],
)
def test_http_request_count(operation, options, request_count, file_directory, no_backoff):
    if options and not hasattr(fsspec.filesystem("http"), "retries"):
        pytest.skip("this version of fsspec has no retry options")
    with WebServer(file_directory, supports_ranges=True) as web_server:
        root, paths = locate(web_server.url, options), []
        web_server.answer = lambda path: paths.append(path) or 503
        with pytest.raises(ServerError):
            OPERATIONS[operation](root)
        assert len(paths) == request_count
        statuses = iter([503])
        web_server.answer = lambda path: next(statuses, None)
        assert OPERATIONS[operation](root) == EXPECTED_RESULTS[operation]


def test_http_range_error_of_an_empty_file(tmp_path):
    (tmp_path / FILE_NAME).touch()
    with WebServer(tmp_path, supports_ranges=True) as web_server:
        assert OPERATIONS["read"](locate(web_server.url)) == b""


def test_server_error_ends_the_search_for_subsets(tmp_path, no_backoff):
    for name in "abc":
        (tmp_path / name).mkdir()
    with WebServer(tmp_path) as web_server:
        paths = []
        web_server.answer = lambda path: None if path == "/" else paths.append(path) or 503
        with pytest.raises(ServerError):
            load("static-image", "test", web_server.url)
    assert len(paths) == 4
