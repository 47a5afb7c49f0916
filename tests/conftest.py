"""Shared data, and an environment in which tests reach neither the network nor real caches."""

import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from filelock import FileLock

from emohevrdb import synthetic
from tests.trees import jpeg, put

OFFLINE = Path(__file__).parent / "offline"
# What the first process of a run shares with its xdist workers.
RUN = pytest.StashKey[dict]()


def temporary_folder(config, prefix):
    folder = tempfile.mkdtemp(prefix=prefix)
    config.add_cleanup(lambda: shutil.rmtree(folder, ignore_errors=True))
    return folder


def pytest_configure(config):
    if hasattr(config, "workerinput"):
        config.stash[RUN] = config.workerinput["run"]
    else:
        data = temporary_folder(config, "test-data-")
        config.stash[RUN] = {"data": data, "user_environment": dict(os.environ)}
    isolate(Path(temporary_folder(config, "emohevrdb-tests-")))


def pytest_configure_node(node):
    node.workerinput["run"] = node.config.stash[RUN]


def isolate(home):
    """Gives this process and its children their own caches and their own log of connections."""
    # Frameworks read these on import, which is before any fixture runs.
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower().endswith("_proxy"):
            del os.environ[name]
    os.environ.pop("EMOHEVRDB_ROOT", None)
    os.environ.pop("EMOHEVRDB_PASSWORD", None)
    os.environ.update(
        EMOHEVRDB_CACHE=str(home / "cache"),
        EMOHEVRDB_TEST_NETWORK_LOG=str(home / "network.log"),
        HF_HOME=str(home / "huggingface"),
        TFDS_DATA_DIR=str(home / "tfds"),
        KERAS_HOME=str(home / "keras"),
        HF_HUB_OFFLINE="1",
        HF_HUB_DISABLE_TELEMETRY="1",
        AWS_EC2_METADATA_DISABLED="true",
        AWS_CONFIG_FILE=str(home / "none"),
        AWS_SHARED_CREDENTIALS_FILE=str(home / "none"),
        NO_GCE_CHECK="true",
        NO_ALBUMENTATIONS_UPDATE="1",
        TF_CPP_MIN_LOG_LEVEL="2",
        MPLBACKEND="agg",
        # Idle threads would otherwise spin on the core that another worker needs.
        OMP_WAIT_POLICY="PASSIVE",
        OPENBLAS_NUM_THREADS="1",
        PYTHONPATH=str(OFFLINE),
    )
    runpy.run_path(str(OFFLINE / "sitecustomize.py"))


@pytest.fixture(autouse=True)
def no_connection_attempt():
    """Fails any test that tried, itself or in a subprocess, to reach beyond loopback."""
    yield
    log = Path(os.environ["EMOHEVRDB_TEST_NETWORK_LOG"])
    attempts = log.read_text() if log.exists() else ""
    log.unlink(missing_ok=True)
    assert not attempts


@pytest.fixture(scope="session")
def user_environment(pytestconfig):
    """The environment that pytest was started in, for installing from a package index."""
    return dict(pytestconfig.stash[RUN]["user_environment"])


@pytest.fixture
def fresh_python(tmp_path, user_environment):
    """Makes a virtual environment that holds only these requirements, and gives its Python."""
    home = tmp_path / "environment"
    python = home / ("Scripts/python.exe" if os.name == "nt" else "bin/python")

    def install(*requirements):
        uv = [sys.executable, "-m", "uv"]
        for command in (
            [*uv, "venv", "--quiet", "--clear", "--python", sys.executable, home],
            [*uv, "pip", "install", "--quiet", "--python", python, *requirements],
        ):
            subprocess.run(command, check=True, env=user_environment)
        return python

    yield install
    shutil.rmtree(home, ignore_errors=True)


@pytest.fixture(scope="session")
def write_once(pytestconfig):
    """Writes synthetic data under a name, unless another worker of this run has done so."""

    def write(name, **options):
        root = Path(pytestconfig.stash[RUN]["data"], name)
        with FileLock(root.with_suffix(".lock")):
            return root if root.exists() else synthetic.write(root, **options)

    return write


@pytest.fixture(scope="session")
def demo_root(write_once):
    """What `emohevrdb demo` writes. Shared: do not change it."""
    return write_once("demo")


@pytest.fixture(scope="session")
def tiny_root(write_once):
    """14 training reenactments and 3 without activations, 7 to validate, 7 to test. Shared."""
    return write_once("tiny", per_class=1)


@pytest.fixture
def tiny_copy(tiny_root, tmp_path):
    """A copy of `tiny_root` to damage."""
    yield Path(shutil.copytree(tiny_root, tmp_path / "copy"))
    shutil.rmtree(tmp_path / "copy", ignore_errors=True)


@pytest.fixture(scope="session")
def full_root(write_once):
    """Synthetic data with the published counts. EMOHEVRDB_TEST_FULL_ROOT saves writing it."""
    if written := os.environ.get("EMOHEVRDB_TEST_FULL_ROOT"):
        return Path(written)
    return write_once("full", full=True)


@pytest.fixture(scope="session")
def other_root(tmp_path_factory):
    """Blurs in AffectNet's eight numbered folders: two of each in `train`, and one in `val`."""
    root = tmp_path_factory.mktemp("other") / "affectnet"
    for number in range(8):
        for seed, split in enumerate(["train", "train", "val"]):
            put(root, f"{split}/{number}/{seed}.jpg", jpeg(8 * seed + number, (96, 96)))
    return root


@pytest.fixture(scope="session")
def reference_dir():
    if not os.environ.get("EMOHEVRDB_REFERENCE_DIR"):
        pytest.skip("EMOHEVRDB_REFERENCE_DIR does not name the authors' public tables")
    return Path(os.environ["EMOHEVRDB_REFERENCE_DIR"])


@pytest.fixture(scope="session")
def run_python():
    """Runs Python in a new process, and fails the test unless it exits with `status`."""

    def run(*arguments, python=sys.executable, status=0, env=None, **options):
        done = subprocess.run(
            [python, *map(str, arguments)],
            capture_output=True,
            text=True,
            stdin=subprocess.DEVNULL,
            env=os.environ | {name: str(value) for name, value in (env or {}).items()},
            **options,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture(scope="session")
def cli(run_python):
    """Runs the `emohevrdb` command. No run may end in a traceback."""

    def run(*arguments, **options):
        done = run_python("-m", "emohevrdb", *arguments, **options)
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run
