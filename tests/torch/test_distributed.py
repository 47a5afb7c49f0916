import json
import socket
import sys
from pathlib import Path

import pytest

from emohevrdb import load


@pytest.mark.slow
def test_two_ranks_cover_every_sample_and_share_one_cache(tiny_root, tmp_path, run_python):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    done = run_python(
        *["-m", "torch.distributed.run", "--nproc-per-node=2"],
        *["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={port}"],
        *[Path(__file__).with_name("two_ranks.py"), tiny_root, tmp_path],
        env={"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"},
    )
    epochs = json.loads(done.stdout.splitlines()[-1])
    expected = {
        s.id: s.frames.sum() for s in load("dynamic-image", "test", tiny_root, view="central")
    }
    for ranks in epochs:
        assert [len(seen) for seen in ranks] == [4, 4]  # seven samples, and one again as padding
        assert dict(ranks[0] + ranks[1]) == expected
    assert epochs[0] != epochs[1]
    assert len(list(tmp_path.rglob("*.pixels"))) == 1
