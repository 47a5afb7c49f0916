"""Memory is free as soon as nobody uses it, and does not wait for the garbage collector.

With PyTorch imported, a full collection can be many epochs away.
"""

import gc
import time
import weakref
from contextlib import suppress
from itertools import islice

import psutil
import pytest
from torch.utils.data import DataLoader

from emohevrdb import CorruptFileError, ServerError
from emohevrdb import transforms as T
from emohevrdb.core.buffers import BufferPool
from emohevrdb.storage import connection
from emohevrdb.torch import EmoHeVRDataset, staging
from emohevrdb.torch.tensors import map_tensors
from tests.servers import WebServer
from tests.torch.batches import DEVICES, KINDS, STEPS, make_loader
from tests.trees import SI, first

on_devices = pytest.mark.parametrize("device", [None, *DEVICES])


@pytest.fixture(autouse=True)
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.fixture
def buffers_in_use(monkeypatch):
    """Counts the pixel buffers that are still alive once the threads have ended their jobs."""
    made, empty = [], BufferPool.empty

    def watched(*arguments):
        array = empty(*arguments)
        made.append(weakref.ref(array if array.base is None else array.base))
        return array

    def count():
        assert made
        deadline = time.monotonic() + 5
        while (alive := sum(one() is not None for one in made)) and time.monotonic() < deadline:
            time.sleep(0.01)
        return alive

    def allocate_watched(*arguments):
        made.append(weakref.ref(frames := allocate_frames(*arguments)))
        return frames

    allocate_frames = staging._allocate_frames  # pinned, for a GPU
    monkeypatch.setattr(BufferPool, "empty", watched)
    monkeypatch.setattr(staging, "_allocate_frames", allocate_watched)
    return count


def count_failures(loader, kind):
    batches, read = iter(loader), 0
    for _ in range(len(loader)):
        with suppress(kind):
            read += bool(next(batches))
    assert next(batches, None) is None
    return len(loader) - read


@on_devices
@pytest.mark.parametrize("kind", sorted(KINDS.keys() - {"activations"}))
def test_no_batch_outlives_a_whole_or_abandoned_epoch(tiny_root, buffers_in_use, kind, device):
    loader = make_loader(kind, tiny_root, device=device)
    for steps in None, 1, len(loader):  # a trainer may not ask for more after the last batch
        delivered = weakref.WeakSet()
        seen = [map_tensors(delivered.add, batch) for batch in islice(loader, steps)]
        assert len(seen) == (steps or len(loader))
        assert (len(delivered), buffers_in_use()) == (0, 0)


@on_devices
def test_a_damaged_file_that_is_skipped_leaves_no_batch(tiny_copy, buffers_in_use, device):
    first(tiny_copy, f"{SI}/test_set/Fear/*").write_bytes(b"")
    data = EmoHeVRDataset("static-image", "test", tiny_copy, example_transform=STEPS)
    assert count_failures(data.loader(4, device=device), CorruptFileError) == 1
    assert buffers_in_use() == 0


@on_devices
def test_a_failing_server_leaves_no_batch(tiny_root, buffers_in_use, monkeypatch, device):
    monkeypatch.setattr(connection, "PAUSES_SECONDS", [0])
    with WebServer(tiny_root) as web:
        data = EmoHeVRDataset("static-image", "test", web.url)
        web.answer = lambda path: 503 if data.ids[5] in path else None
        assert count_failures(data.loader(4, device=device), ServerError) == 1
    assert buffers_in_use() == 0


@pytest.mark.slow
@on_devices
def test_memory_stays_flat_over_whole_and_abandoned_epochs(tiny_root, device):
    steps = T.Compose([T.ClipAugmentation(), T.Normalize()])
    data = EmoHeVRDataset("dynamic-multimodal", "train", tiny_root, example_transform=steps)
    loader, sizes = data.loader(3, shuffle=True, device=device), []
    for _ in range(12):
        next(iter(loader))
        assert sum(len(batch["id"]) for batch in loader) == len(data)
        sizes.append(psutil.Process().memory_info().rss)
    assert max(sizes[8:]) < max(sizes[:4]) + 2 * 3 * 30 * 224 * 224 * 3 * 4


@pytest.mark.slow
def test_worker_memory_stays_flat(tiny_root):
    data = EmoHeVRDataset("dynamic-multimodal", "train", tiny_root)
    before = set(psutil.Process().children(recursive=True))  # workers come from a fork server
    loader = DataLoader(data, 2, shuffle=True, num_workers=1, persistent_workers=True)
    sizes = []
    for _ in range(8):
        assert sum(len(batch["id"]) for batch in loader) == len(data)
        started = set(psutil.Process().children(recursive=True)) - before
        sizes.append(sum(process.memory_info().rss for process in started))
    one_epoch = len(data) * 30 * 224 * 224 * 3
    assert 0 < sizes[-1] < sizes[1] + one_epoch / 2
