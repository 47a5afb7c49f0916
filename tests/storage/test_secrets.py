import copy
import hashlib
import logging
import pickle
import random
import string
import struct
import traceback
import zipfile
from urllib.parse import quote

import pytest
from pydantic import SecretStr

from emohevrdb import PasswordError, load
from emohevrdb._support.redaction import redact_url, scrub
from emohevrdb.storage.secrets import Secret
from tests.archives import PASSWORD, SI, files_of, pack


@pytest.fixture(scope="module")
def encrypted(tiny_root, tmp_path_factory):
    return pack(tmp_path_factory.mktemp("secret") / "a.zip", files_of(tiny_root, SI), "aes")


def aes_key(archive, sample_id):
    """The 256-bit key that WinZip's scheme derives for a sample's member."""
    with zipfile.ZipFile(archive) as opened:
        (info,) = (info for info in opened.infolist() if sample_id in info.filename)
    member = archive.read_bytes()[info.header_offset :]
    start = 30 + sum(struct.unpack_from("<HH", member, 26))
    return hashlib.pbkdf2_hmac("sha1", PASSWORD.encode(), member[start : start + 16], 1000, 32)


@pytest.mark.parametrize("wrap", [str, SecretStr])
def test_password_is_in_no_repr_pickle_log_or_file(wrap, encrypted, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    dataset = load("static-image", "test", encrypted, password=wrap(PASSWORD))
    cached = dataset.cached(tmp_path)
    storage = dataset._index.pixels.files.folder.storage
    texts = [repr(dataset), repr(dataset[0]), dataset._repr_html_(), repr(vars(storage))]
    outputs = [text.encode() for text in [*texts, caplog.text, dataset.fingerprint()]]
    outputs += [pickle.dumps(item) for item in (dataset, dataset[0], cached)]
    outputs += [name.encode() + data for name, data in files_of(tmp_path).items()]
    for secret in (PASSWORD.encode(), aes_key(encrypted, dataset.ids[0])):
        assert not [output[:80] for output in outputs if secret in output]


def test_wrong_password_is_in_no_traceback(encrypted):
    almost = PASSWORD + "!"
    with pytest.raises(PasswordError) as caught:
        load("static-image", "test", encrypted, password=almost)
    assert PASSWORD not in "".join(traceback.format_exception(caught.value)) + repr(caught.value)


def test_a_stored_pickle_needs_the_password_again(encrypted, tmp_path, run_python):
    dataset = load("static-image", "test", encrypted, password=PASSWORD)
    assert copy.deepcopy(dataset)[0].image.sum() == dataset[0].image.sum()
    (tmp_path / "pickle").write_bytes(pickle.dumps(dataset))
    code = "import pickle; print(pickle.load(open('pickle', 'rb'))[0].image.sum())"
    assert "no password was given" in run_python("-c", code, cwd=tmp_path, status=1).stderr
    done = run_python("-c", code, cwd=tmp_path, env={"EMOHEVRDB_PASSWORD": PASSWORD})
    assert int(done.stdout) == dataset[0].image.sum()


def test_secret_survives_a_pickle_only_as_a_token():
    pickled = pickle.dumps(Secret("hidden text"))
    assert b"hidden" not in pickled
    assert pickle.loads(pickled).reveal() == "hidden text"


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("sftp://me:p@ss@host/data", "sftp://host/data"),
        ("s3://KEY:ab/cd+ef@bucket/data", "s3://bucket/data"),
        ("https://token@host/a.zip", "https://host/a.zip"),
        ("https://host/a.zip?se=2030-01-01T00:00:00Z&sig=abc", "https://host/a.zip"),
        ("https://host/a.zip?baretoken", "https://host/a.zip"),
        ("zip://a::https://u:p@host/a.zip?sig=1", "zip://a::https://host/a.zip"),
        ("http://host:9000/a@b/c", "http://host:9000/a@b/c"),
        ("/home/me/what?a=b", "/home/me/what?a=b"),
    ],
)
def test_redact_url(url, shown):
    assert redact_url(url) == shown


def test_scrub_removes_any_secret_in_any_spelling():
    generator = random.Random(0)
    for _ in range(300):
        password, token, option = (
            "x" + "".join(generator.choices(string.ascii_letters + "/+=_-", k=16)) for _ in range(3)
        )
        url = f"https://me:{quote(password, safe='')}@host/a.zip?sig={token}"
        message = f"{url} failed for {password}, ?sig={token} and {quote(option, safe='')} {option}"
        scrubbed = scrub(message, url, {"client": {"auth": ["me", option]}})
        assert scrubbed == "https://host/a.zip failed for ***,  and *** ***"
