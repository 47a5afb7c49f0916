"""`state_dict` and `load_state_dict`: a resumed run sees the batches of an unbroken one."""

import io
import itertools
import json
import random
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed.checkpoint as dcp
from torch.utils import data as stock

from emohevrdb.torch import ThreadedLoader
from tests.torch import released_states
from tests.torch.batches import KINDS, checksum, make_loader, train

BATCHES = 5  # in an epoch


class InNumpysOrder:
    def __iter__(self):
        return iter(np.random.permutation(14).tolist())  # noqa: NPY002


class Endless:
    def __iter__(self):
        return itertools.cycle(torch.randperm(14).tolist())


class WithGenerator:
    """Shuffles with a generator of its own."""

    def __init__(self, generator):
        self.rng = generator

    def __iter__(self):
        self.rng.shuffle(indices := list(range(14)))
        return iter(indices)


class Lazy:
    """Samples from a global generator for each index."""

    def __iter__(self):
        return (random.randrange(14) for _ in range(14))


def own(seed):
    return torch.Generator().manual_seed(seed)


ORDERS = {
    "shuffle": lambda seed: {"shuffle": True},
    "in order": lambda seed: {},
    "generator": lambda seed: {"shuffle": True, "generator": own(seed)},
    "weighted": lambda seed: {
        "sampler": stock.WeightedRandomSampler([1, 2] * 7, 14, True, own(seed))
    },
    "numpy": lambda seed: {"sampler": InNumpysOrder()},
    "numpy generator": lambda seed: {"sampler": WithGenerator(np.random.default_rng(0))},
    "random state": lambda seed: {"sampler": WithGenerator(np.random.RandomState(seed))},
    "python generator": lambda seed: {"sampler": WithGenerator(random.Random(seed))},
    "lazy": lambda seed: {"sampler": Lazy()},
    "endless": lambda seed: {"sampler": Endless()},
    "device": lambda seed: {"shuffle": True, "device": "cpu"},
}


def seed_all(seed):
    torch.manual_seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed)


def stored(state):
    torch.save(state, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()))


def assert_resumes(make, stops, **resumed_with):
    seed_all(0)
    expected = train(make(0), 3 * BATCHES)
    for stop in stops:
        seed_all(0)
        seen = train(loader := make(0), stop)
        for more in (1, 3 * BATCHES - stop - 1):  # a resumed loader can be saved in its turn
            state = stored(loader.state_dict())
            seed_all(99)
            loader = make(99, **resumed_with)
            loader.load_state_dict(state)
            seen += train(loader, more)
        assert seen == expected, stop


@pytest.mark.parametrize("order", ORDERS)
def test_from_every_place_and_into_later_epochs(tiny_root, order):
    def make(seed, **options):
        return make_loader("activations", tiny_root, **ORDERS[order](seed), **options)

    assert_resumes(make, range(2 * BATCHES + 1), threads=7)


@pytest.mark.parametrize("kind", KINDS)
def test_with_the_same_augmentation_in_any_number_of_workers(tiny_root, kind):
    def make(seed, **options):
        return make_loader(kind, tiny_root, shuffle=True, **options)

    assert_resumes(make, [BATCHES + 2], num_workers=2)


def test_finished_epochs_tells_where_a_loop_goes_on(tiny_root):
    loader, counts = make_loader("activations", tiny_root), []
    next(iter(loader))
    for _ in range(2):
        counts += [loader.state_dict()["finished_epochs"] for _ in loader]
    assert counts == [0, 0, 0, 0, 1, 1, 1, 1, 1, 2]
    other = make_loader("activations", tiny_root)
    other.load_state_dict(loader.state_dict())
    assert other.state_dict()["finished_epochs"] == 2
    assert len(list(other)) == BATCHES
    assert other.state_dict()["finished_epochs"] == 3


def test_each_rank_resumes_its_own_share_from_one_state(tiny_root):
    def make(rank, epoch):
        sampler = stock.DistributedSampler(range(14), 2, rank)
        sampler.set_epoch(epoch)
        torch.manual_seed(epoch)
        return make_loader("built in", tiny_root, sampler=sampler)

    train(saved := make(0, epoch=4), 1)
    state = saved.state_dict()
    for rank in (0, 1):
        expected, loader = train(make(rank, epoch=4), 3), make(rank, epoch=0)
        loader.load_state_dict(state)
        assert train(loader, 2) == expected[1:]


def test_a_state_that_cannot_be_resumed_is_refused(tiny_root):
    train(loader := make_loader("activations", tiny_root, shuffle=True), 2)
    state, data = loader.state_dict(), loader.dataset
    for other, message in [
        (data.loader(4), "batch size was 3, and this one's is 4"),
        (data[:9].loader(3), "number of samples was 14"),
        (data[::-1].loader(3), "digest of ids"),
    ]:
        with pytest.raises(ValueError, match=message):
            other.load_state_dict(state)
    (larger := data.loader(7)).load_state_dict(data.loader(3).state_dict())  # between epochs
    assert len(list(larger)) == 2
    with pytest.raises(ValueError, match="not the state_dict of a loader"):
        loader.load_state_dict({"loader": state})
    (in_order := data.loader(3)).load_state_dict(state)
    with pytest.raises(ValueError, match="does not repeat the saved epoch's order"):
        next(iter(in_order))


@pytest.mark.parametrize("order", ["shuffle", "generator"])
@pytest.mark.parametrize(
    "preview", [lambda loader: next(iter(loader)), list], ids=["batch", "epoch"]
)
def test_reading_the_loader_within_an_epoch_keeps_the_saved_position(tiny_root, preview, order):
    loader, resumed = (make_loader("activations", tiny_root, **ORDERS[order](0)) for _ in range(2))
    batches = iter(loader)
    next(batches), next(batches)
    preview(loader)
    resumed.load_state_dict(stored(loader.state_dict()))
    expected = list(map(checksum, batches)) + train(loader, BATCHES)
    assert list(map(checksum, resumed)) + train(resumed, BATCHES) == expected


def test_a_preview_that_stays_open_does_not_replace_the_saved_position(tiny_root):
    loader, resumed = (make_loader("activations", tiny_root, shuffle=True) for _ in range(2))
    preview = iter(loader)
    next(preview)
    train(loader, 3)
    resumed.load_state_dict(loader.state_dict())
    assert len(list(resumed)) == BATCHES - 3
    train(loader, BATCHES)
    resumed.load_state_dict(loader.state_dict())
    assert len(list(resumed)) == BATCHES


def test_resuming_two_loaders_never_rewinds_the_models_random_numbers(tiny_root):
    def make_loaders():
        return [make_loader("function", tiny_root, shuffle=is_train) for is_train in (True, False)]

    torch.manual_seed(0)
    saved = make_loaders()
    train(saved[1], BATCHES), train(saved[0], 2)
    states, global_state = [loader.state_dict() for loader in saved], torch.get_rng_state()
    values, loaders = [], make_loaders()
    for loader, state in zip(loaders, states, strict=True):
        loader.load_state_dict(state)
    torch.set_rng_state(global_state)
    for loader in loaders:
        values += [torch.rand(()).item() for _ in loader]
    assert len(set(values)) == len(values) == 2 * BATCHES - 2
    torch.set_rng_state(global_state)
    assert values[: BATCHES - 2] == [torch.rand(()).item() for _ in range(BATCHES - 2)]


def test_set_epoch_may_follow_iter(tiny_root):
    loader = make_loader(
        "activations", tiny_root, sampler=stock.DistributedSampler(range(14), 1, 0)
    )
    batches = iter(loader)
    loader.sampler.set_epoch(3)
    expected = [loader.dataset.ids[index] for index in loader.sampler]
    assert [id_ for batch in batches for id_ in batch["id"]] == expected


@pytest.mark.parametrize("wrap", [lambda data: data, lambda data: stock.ConcatDataset([data])])
def test_a_state_is_rejected_for_another_subset(tiny_root, wrap):
    data = make_loader("activations", tiny_root).dataset
    first, second = (ThreadedLoader(wrap(stock.Subset(data, range(n, n + 7))), 2) for n in (0, 7))
    train(first, 1)
    with pytest.raises(ValueError, match="digest of ids"):
        second.load_state_dict(first.state_dict())


@pytest.mark.filterwarnings("ignore:torch.distributed is")
@pytest.mark.parametrize("batch_count", [2, BATCHES])
def test_a_distributed_checkpoint_loads_into_a_new_loader(tiny_root, tmp_path, batch_count):
    loader, resumed = (make_loader("activations", tiny_root, shuffle=True) for _ in range(2))
    batches = itertools.chain.from_iterable(itertools.repeat(loader))
    list(itertools.islice(batches, batch_count))
    dcp.save({"loader": loader}, checkpoint_id=tmp_path)
    dcp.load({"loader": resumed}, checkpoint_id=tmp_path)
    assert train(resumed, 7) == list(map(checksum, itertools.islice(batches, 7)))


@pytest.mark.parametrize("name", released_states.LOADER_OPTIONS)
@pytest.mark.parametrize("batch_count", [5, 7])
def test_a_state_of_format_1_continues_its_order(tiny_root, name, batch_count):
    state, expected = torch.load(Path(released_states.__file__).with_suffix(".pt"))[
        name, batch_count
    ]
    assert state["version"] == 1
    ids = []
    for count in 0, 1, 4, len(expected) - 5:  # it is saved again, in the current format
        loader = released_states.make_loader(tiny_root, name)
        loader.load_state_dict(state)
        ids += itertools.islice(released_states.iterate_ids(loader), count)
        state = stored(loader.state_dict())
    assert ids == expected
    assert state["finished_epochs"] == (batch_count + len(expected)) // BATCHES


def test_a_state_of_format_1_finishes_its_epoch_on_a_sum_of_splits(tiny_root):
    state, expected = torch.load(Path(released_states.__file__).with_suffix(".pt"))["sum"]
    ids = []
    for count in 2, len(expected) - 2:
        loader = released_states.make_sum_loader(tiny_root)
        loader.load_state_dict(state)
        ids += itertools.islice(released_states.iterate_ids(loader), count)
        state = stored(loader.state_dict())
    assert loader.dataset.ids != sorted(loader.dataset.ids)
    assert ids == expected


@pytest.mark.slow
@pytest.mark.parametrize(("ranks", "options"), [(1, []), (2, []), (1, ["--estimate-steps"])])
def test_under_lightning_in_a_new_process(tiny_root, tmp_path, run_python, ranks, options):
    def run(*arguments):
        script = Path(__file__).with_name("with_lightning.py")
        run_python(script, tiny_root, f"--ranks={ranks}", *options, *arguments, cwd=tmp_path)
        return [json.loads((tmp_path / f"seen-{rank}.json").read_text()) for rank in range(ranks)]

    expected = run()
    steps = len(expected[0]) // 3
    assert steps == (5 if ranks == 1 else 3)
    assert len({batch for seen in expected for batch in seen}) == 3 * steps * ranks
    seed = 99 if ranks == 1 else 0  # it also seeds the ranks' sampler
    for done in (steps + 2, steps):
        resumed = run(f"--seed={seed}", f"--checkpoint=saved/step={done}.ckpt")
        assert resumed == [seen[done:] for seen in expected], done
    # From the end of an epoch, Lightning restores no loader state.
    assert run("--checkpoint=saved/epoch=0.ckpt") == [seen[steps:] for seen in expected]
