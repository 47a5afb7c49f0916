"""Compares an epoch through DataLoader workers with the data it should hold."""

import numpy as np


def assert_workers_read(dataset, expected, start_method):
    from torch.utils.data import DataLoader

    from emohevrdb.torch import EmoHeVRDataset

    data = EmoHeVRDataset(dataset)
    data[0]  # the workers must cope with a handle that is open already
    loader = DataLoader(data, 4, num_workers=2, multiprocessing_context=start_method, timeout=300)
    images = np.concatenate([batch["image"].movedim(1, -1).numpy() for batch in loader])
    np.testing.assert_array_equal(images, expected.to_numpy()["image"])
    np.testing.assert_array_equal(dataset[1].image, expected[1].image)
