"""Makes archives with other people's writers: zipfile, pyzipper, py7zr and Info-ZIP's `zip`."""

import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import py7zr
import pytest
import pyzipper

PASSWORD = "correct-hörse-battery"
SI, DI, SFEA, DFEA = (f"emoji-hero-vr-db-{name}" for name in ("si", "di", "sfea", "dfea"))
SFEA_CSV, DFEA_CSV = f"{SFEA}-as-csv", f"{DFEA}-as-csv"


def files_of(root, *folders):
    """Content by relative path, of these folders or of all."""
    paths = (path for folder in folders or ["."] for path in sorted((root / folder).rglob("*")))
    return {p.relative_to(root).as_posix(): p.read_bytes() for p in paths if p.is_file()}


def pack(path, files, kind="plain", *, method=zipfile.ZIP_DEFLATED, **aes):
    """`kind` is plain, aes, zipcrypto, 7z, 7z-encrypted or 7z-hidden (names encrypted too)."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if kind == "zipcrypto":
        if not shutil.which("zip"):
            pytest.skip("no Python library writes ZipCrypto, and `zip` is not installed")
        with tempfile.TemporaryDirectory() as folder:
            for name, data in files.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(data)
            subprocess.run(["zip", "-qr", "-P", PASSWORD, path, "."], cwd=folder, check=True)
        return path
    if kind.startswith("7z"):
        password = None if kind == "7z" else PASSWORD
        filters = [{"id": py7zr.FILTER_LZMA2, "preset": 0}]
        filters += [{"id": py7zr.FILTER_CRYPTO_AES256_SHA256}] * bool(password)
        with py7zr.SevenZipFile(
            path, "w", filters=filters, password=password, header_encryption=kind == "7z-hidden"
        ) as archive:
            for name, data in files.items():
                archive.writestr(data, name)
        return path
    if kind == "aes":
        archive = pyzipper.AESZipFile(
            path, "w", method, encryption=pyzipper.WZ_AES, encryption_kwargs=aes
        )
        archive.setpassword(PASSWORD.encode())
    else:
        archive = zipfile.ZipFile(path, "w", method)
    with archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return path


def patch_directory(path, at, value):
    """Overwrite bytes of the last member's entry in a zip's directory."""
    data = bytearray(path.read_bytes())
    start = data.rindex(b"PK\x01\x02") + at
    data[start : start + len(value)] = value
    path.write_bytes(data)


def flip_byte(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 0x55
    path.write_bytes(data)


def assert_same_data(dataset, expected):
    actual, wanted = dataset.to_numpy(), expected.to_numpy()
    assert actual.keys() == wanted.keys()
    for name in actual:
        np.testing.assert_array_equal(actual[name], wanted[name], err_msg=name)
