"""The same epoch from a zip and from an S3 server on loopback."""

import atexit
import zipfile
from contextlib import ExitStack
from pathlib import Path

import pyzipper

from benchmarks.pytorch import loader
from benchmarks.work import Settings, Work
from tests.s3_server import s3_server

PASSWORD = "benchmark"
LATENCY_SECONDS = 0.02


def _zipped(work: Work, archive: zipfile.ZipFile) -> Settings:
    with archive:
        for path in sorted(work.folder.rglob("*.jpg")):
            archive.write(path, path.relative_to(work.root))
    return loader(work, root=Path(archive.filename), allow_partial=True, password=PASSWORD)


def plain_zip(work: Work) -> Settings:
    path = work.scratch / f"{work.task()}.zip"
    return _zipped(work, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED))


def aes_zip(work: Work) -> Settings:
    path = work.scratch / f"{work.task()}-aes.zip"
    archive = pyzipper.AESZipFile(path, "w", zipfile.ZIP_DEFLATED, encryption=pyzipper.WZ_AES)
    archive.setpassword(PASSWORD.encode())
    return _zipped(work, archive)


def s3(work: Work, latency: float = 0) -> Settings:
    stack = ExitStack()
    atexit.register(stack.close)
    server = stack.enter_context(s3_server(latency))
    server.upload(work.folder, f"s3://benchmark/{work.folder.relative_to(work.root).as_posix()}")
    options = {"storage_options": server.storage_options, "allow_partial": True}
    return loader(work, root="s3://benchmark", **options)


def s3_with_latency(work: Work) -> Settings:
    return s3(work, LATENCY_SECONDS)
