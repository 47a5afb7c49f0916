"""Seeded properties of the id, JSON and CSV parsers."""

import csv
import io
import json
from contextlib import suppress

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from emohevrdb import ACTIVATION_NAMES, EmoHeVRDBError, load
from emohevrdb.core.activations import parse_json, parse_rows
from emohevrdb.spec.names import parse_id
from tests.trees import SFEA_CSV, put

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
rows = st.lists(st.floats(0, 1, width=32), min_size=63, max_size=63)
HEADER = ["file_id", "timestamp", *ACTIVATION_NAMES, "Label"]
ROW = ["1700478995850-2-1-1-0-0", "1700478995850", *["0.5"] * 63, "0"]


def read_csv(folder, data):
    put(folder, f"{SFEA_CSV}/test_set.csv", data)
    return load("static-activations", "test", folder, allow_partial=True).to_numpy()["activations"]


@seeded
@given(
    st.tuples(
        *map(
            st.integers, (10**12, 0, 1, 1, 0, 0, 0), (10**13 - 1, 2, 37, 4, 27, 6, 1), strict=True
        ),
    )
)
def test_an_id_gives_back_its_numbers(numbers):
    name = parse_id("-".join(map(str, numbers)))
    assert (name.timestamp_ms, name.participant, name.level, name.emoji) == numbers[:1] + numbers[
        2:5
    ]
    assert (name.split, name.emotion, name.view) == (
        ["train", "validation", "test"][numbers[1]],
        *numbers[5:],
    )


@seeded
@given(rows, st.sampled_from([None, 0, 4]))
def test_json_keeps_every_bit(values, indent):
    parsed = parse_rows(parse_json, [json.dumps(values, indent=indent).encode()], str)
    assert parsed.tobytes() == np.array(values, np.float32).tobytes()


@seeded
@given(rows, st.permutations(range(66)), st.sampled_from(",;\t"), st.booleans())
def test_csv_keeps_every_bit_in_any_dialect(tmp_path_factory, values, order, delimiter, commas):
    cells = [repr(value).replace(".", "," if commas else ".") for value in values]
    file = io.StringIO()
    for row in (HEADER, [*ROW[:2], *cells, "0"]):
        csv.writer(file, delimiter=delimiter).writerow([row[column] for column in order])
    parsed = read_csv(tmp_path_factory.getbasetemp() / "dialects", file.getvalue())
    assert parsed.tobytes() == np.array(values, np.float32).tobytes()


@settings(seeded, max_examples=300)
@given(
    st.integers(0, 1400),
    st.integers(0, 9),
    st.binary(max_size=4) | st.text('",;[]\r\n-e.0', max_size=4).map(str.encode),
)
def test_a_damaged_file_gives_valid_values_or_our_error(tmp_path_factory, at, length, inserted):
    def damaged(text):
        data = text.encode()
        return data[: at % len(data)] + inserted + data[at % len(data) + length :]

    for read in (
        lambda: parse_rows(parse_json, [damaged(json.dumps([0.5] * 63))], str),
        lambda: read_csv(
            tmp_path_factory.getbasetemp() / "damaged",
            damaged(f"{','.join(HEADER)}\n{','.join(ROW)}\n"),
        ),
    ):
        with suppress(EmoHeVRDBError):
            values = read()
            assert values.shape == (1, 63)
            assert ((values >= 0) & (values <= 1)).all()
