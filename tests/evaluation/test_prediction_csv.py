import numpy as np
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from emohevrdb import EMOTION_NAMES, EmoHeVRDBError
from emohevrdb.evaluation import read_predictions
from emohevrdb.evaluation.prediction_csv import MAX_TABLE_BYTES

ID = "1700000000000-2-1-1-0-4-0"  # Neutral
ROW = "0.1,0.1,0.1,0.1,0.1,0.4,0.1"  # Sadness
NUMBERED = ",".join(f"run10_p{n}" for n in range(7))
NAMED = ",".join(EMOTION_NAMES)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("predictions") / "model.csv"

    def read(text, **options):
        path.write_bytes(text.encode())
        return read_predictions(path, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        f"id,prediction\n{ID},5",
        f"\ufeffMy run\r\n\r\nSample ID;Predicted Label;\r\n;;\r\n{ID}; SADNESS ;\r\n",
        f"pred\tid\n5.0\t{ID}\n5\t{ID}",
        f"id,label\n{ID},sad",
        f",id,resnet\n0,{ID},5",
        f",pred\n{ID},5",
        f"id,label,pred,pred_confidence\n{ID},4,5,0.4",
        f"path,y_true,y_pred\nC:\\db\\Neutral\\{ID}.JPG,Neutral,tensor(5)",
        f"id,reenactment_id,pred\nb'{ID}',{ID[:-2]},\"tensor(5, device='cuda:0')\"",
        f"id,pred_id,pred\n{ID},5,Sadness",
        f"id,predicted_class,prediction\n{ID},5,Sadness",
        f"id,{NAMED}\n{ID},{ROW}",
        f"id,label,{NUMBERED}\n{ID},4,{ROW}",
        f"id,{NUMBERED}\n{ID},0,0,0,0,0,1,0",
        f"id;{NAMED.replace(',', ';')}\n{ID};{ROW.replace(',', ';').replace('.', ',')}",
        f"id,p_sad,p_angry,p_disgust,p_fear,p_happy,p_neutral,p_surprise\n{ID},40%{',10%' * 6}",
        f'id,label,logits\n{ID},4,"[{ROW}]"',
        f'id,pred\n{ID},"[-1.e-01 -2 -3 -4\n -5 1.2e+00 -inf]"',
    ],
)
def test_files_as_people_save_them(read, text):
    assert read(text) == {ID: 5}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (f"{ID},5", "no header"),
        ("id,pred", "no rows"),
        (f"id,label,mine\n{ID},4,5", "clearly the prediction"),
        (f"id,label\n{ID},4", "equals the true labels.*--column label"),
        (f"id,target\n{ID},4", "clearly the prediction"),
        (f"id,{NUMBERED},run10_p7\n{ID},{ROW},0", "clearly the prediction"),
        (f"id,pred,pred\n{ID},4,5", "2 columns named pred"),
        (f"id,pred_a,pred_b\n{ID},4,5", "2 models"),
        (f"id,pred\n{ID},", "line 2: pred has the unknown class ''"),
        (f"id,pred\n{ID},0.7", "unknown class"),
        (f"id,pred,scores\n{ID},5,[5]", "different classes"),
        (f"id,pred\n{ID},5\n{ID},4", "line 3: .* another prediction"),
        ("id,pred\n1.70048E+12,5", "not a sample id"),
        (f"id,{NAMED}\n{ID},nan{ROW[3:]}", "finite"),
        (f"id,{NAMED}\n{ID},{ROW[3:]}", "in place of a number"),
        (f"id,{NUMBERED}\n{ID},4,4,5,4,4,4,4", "7 models"),
        (f'id,logits\n{ID},"[5, 4, 3, 2, 1, 0, 6]"', "ranking"),
        (f"id,pred_id,pred\n{ID},4,Sadness", "'pred_id' and .* 'pred' give different classes"),
        (f"id,label,pred\n{ID},6,4", "the id says Neutral.*--order"),
        (f"id,{','.join(f'pred{n}' for n in range(17))}\n{ID}{',2' * 17}", "limit of 16"),
    ],
)
def test_doubtful_files_are_refused(read, text, message):
    with pytest.raises(EmoHeVRDBError, match=f"model.csv.*{message}"):
        read(text)


def test_column_and_order(read):
    assert read(f"id,label,My model\n{ID},4,5", column="my_model") == {ID: 5}
    assert read(f"id,label\n{ID},4", column="label") == {ID: 4}
    assert read(f"id,label,pred\n{ID},6,4", order="fer2013") == {ID: 5}
    assert read(f"id,{NUMBERED}\n{ID},{ROW}", order="fer2013") == {ID: 6}
    by_name = ",".join(f"{name}_fold0" for name in EMOTION_NAMES)
    assert read(f"id,{by_name}\n{ID},{ROW}", order="fer2013") == {ID: 5}


def test_absent_and_oversized_files(tmp_path):
    with pytest.raises(EmoHeVRDBError, match="cannot be read"):
        read_predictions(tmp_path / "big.csv")
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(MAX_TABLE_BYTES + 1)
    with pytest.raises(EmoHeVRDBError, match="16 MiB"):
        read_predictions(tmp_path / "big.csv")


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.integers(0, 999), st.sampled_from([",.", ";,", "\t.", "\t,"]), st.booleans())
def test_what_pandas_writes_is_read_back(read, seed, marks, is_index):
    rng = np.random.default_rng(seed)
    ids = [f"{1700000000000 + n}{ID[13:]}" for n in range(5)]
    logits = rng.normal(size=(5, 7)) * 10.0 ** rng.integers(-8, 4)
    frame = pandas.DataFrame(logits, ids, EMOTION_NAMES).iloc[:, rng.permutation(7)]
    frame = frame if is_index else frame.reset_index(names="id")
    text = frame.to_csv(sep=marks[0], decimal=marks[1])
    assert read(text) == dict(zip(ids, logits.argmax(axis=1), strict=True))


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text('0156.,;[]()%"\n\0 e-sad²', max_size=20), st.sampled_from(["pred", NAMED]))
def test_any_cell_gives_a_class_or_a_named_error(read, cell, titles):
    try:
        result = read(f"id,{titles}\n{ID},{cell}" + ",0" * titles.count(","))
    except EmoHeVRDBError as error:
        assert "model.csv" in str(error)
    else:
        assert result[ID] in range(7)
