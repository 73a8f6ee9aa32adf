"""Near-copies, --group-column and --time-column."""

import datetime
import json
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import reviews

from hf_textclf.cli import main
from hf_textclf.data.labelled import from_lists
from hf_textclf.data.loading import load_for_evaluation, load_splits, load_texts
from hf_textclf.data.options import ReadOptions
from hf_textclf.data.shingles import hashed_words
from hf_textclf.data.splitting import assign_folds, split_validation
from hf_textclf.errors import UserError

SIGNATURE = " Kind regards. This message is confidential: if it reached you by mistake, delete it and tell the sender."


def sentences(count, length=8, chinese=False, seed=0):
    generator = random.Random(seed)
    if chinese:
        return ["".join(chr(0x4E00 + generator.randrange(500)) for _ in range(length)) for _ in range(count)]
    words = ["".join(generator.choices("abcdefghijklmnop", k=5)) for _ in range(500)]
    return [" ".join(generator.sample(words, length)) for _ in range(count)]


def labelled(texts, **more):
    return from_lists(texts, [row % 3 for row in range(len(texts))], **more)


COPIES = {
    "ticket numbers": lambda text, row: [f"{text} Ticket #{1000 + 8 * row + copy}" for copy in range(8)],
    "ids": lambda text, row: [f"[TK{8 * row + copy:04x}] {text}" for copy in range(8)],
    "threads": lambda text, _: [text, f"Re: {text}", f"{text} Any update?"],
    "signed threads": lambda text, _: [each + SIGNATURE for each in (text, f"Re: {text}", f"{text} Any update?")],
}
ORIGINALS = {
    "three words": sentences(150, 3),
    "short": sentences(150, 5),
    "long": sentences(150, 60),
    "Chinese": sentences(150, chinese=True),
    "few words": reviews(150)[0],
}


@pytest.mark.parametrize("originals", ORIGINALS)
@pytest.mark.parametrize("copies", COPIES)
def test_the_copies_of_a_text_are_one_group(copies, originals):
    texts = [COPIES[copies](text, row) for row, text in enumerate(ORIGINALS[originals])]
    groups = labelled([text for each in texts for text in each]).groups.reshape(150, -1)
    assert (groups == groups[:, :1]).all(1).mean() > 0.95
    assert len(set(groups[:, 0])) > 145


@pytest.mark.parametrize(
    "texts",
    [
        reviews(300)[0],
        [text + SIGNATURE for text in sentences(300, 4)],
        [text + SIGNATURE for text in sentences(20, 4)],
        [f"Your order {row} has left our warehouse" for row in range(300)],
        [chr(0x1F600 + row) for row in range(15)],
    ],
    ids=["few words", "a signature", "a signature in few rows", "one template", "no words"],
)
def test_different_texts_are_not_grouped(texts):
    data = labelled(texts)
    assert data.groups.tolist() == data.text_keys.tolist()


def test_overlapping_texts_do_not_chain_through_a_long_one():
    first, second = sentences(2)
    groups = labelled([first, second, f"{first} {second}"]).groups
    assert groups[0] != groups[1]


def test_pairs_are_near_copies_only_if_both_texts_are():
    passage, question, other = *sentences(1, 60), *sentences(2, seed=1)
    groups = labelled([(passage, question), (f"Re: {passage}", f"{question} 12"), (passage, other)]).groups
    assert groups[0] == groups[1] != groups[2]


@pytest.mark.parametrize("seed", range(3))
def test_no_group_crosses_a_split_or_a_fold(seed):
    originals = sentences(60, seed=seed)
    data = labelled([f"{text} #{row}" for row, text in enumerate(originals * 4)])
    train, validation = split_validation(data, 0.2)
    assert len(validation) == 48
    assert set(train.positions % 60).isdisjoint(validation.positions % 60)
    folds = assign_folds(data, 5).reshape(4, 60)
    assert (folds == folds[0]).all() and np.bincount(folds[0]).tolist() == [12] * 5


def test_groups_are_carried_through_select_and_kept_when_rows_are_appended():
    texts = [f"{text} #{row}" for row, text in enumerate(sentences(30) * 3)]
    data = labelled(texts)
    assert data.groups[:60].tolist() == labelled(texts[:60]).groups.tolist()
    assert data.select([89, 31]).groups.tolist() == data.groups[[89, 31]].tolist()


def test_given_groups_join_near_copies_and_an_empty_one_joins_nothing():
    texts = sentences(5)
    groups = labelled([*texts, f"Re: {texts[1]}"], groups=[7, "７", "n/a", "n/a", 8, "8.0"]).groups
    assert np.unique(groups, return_counts=True)[1].max() == 4 and len(set(groups[[0, 1, 4, 5]])) == 1
    assert groups[2] != groups[3]


def test_one_group_gives_no_split():
    data = labelled(sentences(30), groups=["same"] * 30)
    assert split_validation(data, 0.2) == (data, None)


def test_the_columns_are_neither_text_nor_label_and_only_training_data_needs_them(saved):
    rows = [
        f"Customer number {row % 5} of ours,{row % 2},{text},{'ab'[row % 2]}\n"
        for row, text in enumerate(sentences(20))
    ]
    train = saved("who,day,said,verdict\n" + "".join(rows), "a.csv")
    other = saved("text,label\none thing,a\nanother thing,b\n", "b.csv")
    for options in (ReadOptions(group_column="who", time_column="day"), ReadOptions(group_column="0", time_column="1")):
        splits = load_splits(train, options, validation=other, test=train)
        assert (splits.train.reading.text_columns, splits.train.reading.label_columns) == (["said"], ["verdict"])
        assert len(set(splits.train.groups)) == 5 and splits.train.has_times
        assert splits.train.dataset.column_names == ["text", "label"]
        assert (
            len(splits.validation) == len(load_for_evaluation(other, options)) == len(load_texts(other, options)) == 2
        )
    with pytest.raises(UserError, match=r"no column 'who'.*--group-column"):
        load_splits(other, ReadOptions(group_column="who"))
    with pytest.raises(UserError, match="holds the labels"):
        load_splits(other, ReadOptions(group_column="label", label_column="label"))


def timed(times, labels=None, **columns):
    labels = labels or [row % 2 for row in range(len(times))]
    frame = pd.DataFrame({"text": sentences(len(times)), "label": labels, "when": times, **columns})
    return load_splits(frame, ReadOptions(time_column="when", group_column="who" if columns else None)).train


def test_the_fingerprint_covers_groups_and_times():
    plain, ones, twos = (labelled(sentences(2), groups=groups) for groups in (None, [1, 1], [1, 2]))
    assert len({data.fingerprint() for data in (plain, ones, twos, timed([1, 2]), timed([2, 1]))}) == 5


MOMENTS = [datetime.datetime(2023, 11, 2, 9) + datetime.timedelta(days=3 * row, hours=row) for row in range(40)]
FORMATS = ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d %H:%M", "%d/%m/%Y", "%m/%d/%Y %I:%M %p", "%d.%m.%y", "%m/%d/%y"]
FORMATS += [
    "%d-%m-%Y %H:%M",
    "%b %d, %Y",
    "%d %B %Y",
    "%d-%b-%y",
    "%a %b %d %H:%M:%S +0000 %Y",
    "%Y%m%d",
    "%Y年%m月%d日",
]
WRITERS = {form: lambda moment, form=form: moment.strftime(form) for form in FORMATS} | {
    "timestamps": lambda moment: moment,
    "dates": datetime.datetime.date,
    "epoch": datetime.datetime.timestamp,
    "a count": lambda moment: MOMENTS.index(moment) - 5,
    "thousands": lambda moment: f"{MOMENTS.index(moment) * 70:,}",
    "decimal commas": lambda moment: f"{MOMENTS.index(moment) / 4:g}".replace(".", ","),
    "mixed": lambda moment: moment.strftime("%Y-%m-%d" if moment.day % 2 else "%d/%m/%Y %H:%M"),
}


@pytest.mark.parametrize("form", WRITERS)
def test_the_newest_rows_are_held_out(form):
    order = np.random.default_rng(0).permutation(40)
    data = timed([WRITERS[form](MOMENTS[row]) for row in order])
    assert np.argsort(data.table["time"]).tolist() == np.argsort(order).tolist()
    assert sorted(order[split_validation(data, 0.25)[1].positions]) == list(range(30, 40))


def test_old_groups_rows_without_a_time_and_new_labels_stay_in_training():
    data = timed([*range(18), None, 30], ["a", "b"] * 9 + ["a", "new"], who=[*range(17), 0, 18, 19])
    assert split_validation(data, 0.2)[1].positions.tolist() == [13, 14, 15, 16]


@pytest.mark.parametrize(
    ("times", "message"),
    [
        (["01/02/2024", "02/01/2024"], "'01/02/2024', where either the day or the month is first"),
        (["13/02/2024", "02/13/2024"], "day first and with the month first"),
        (["2024-01-01", "soon"], "Row 2 .* 'soon'"),
        (["1", "2", "3", "soon"], "Row 4 .* 'soon'"),
        ([f"24-03-{day}" for day in range(10, 20)], "either the day or the year is first"),
        (["", " "], "is empty"),
    ],
)
def test_unclear_times_are_refused(times, message):
    with pytest.raises(UserError, match=message):
        timed(times)


def test_inspect_counts_near_copies(saved, capsys):
    path = saved("text,label,who\nmy card is lost,a,1\nMy card is lost,a,2\nRe: my card is lost,a,3\nthank you,b,3\n")
    main(["inspect", str(path), "--json", "--group-column", "who"])
    facts = json.loads(capsys.readouterr().out)
    assert (facts["duplicates"], facts["near_copies"], facts["groups"]) == (1, 1, 1)


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.lists(st.text(st.characters(codec="ascii"), max_size=30), min_size=1, max_size=8))
def test_ascii_texts_get_the_words_that_any_other_text_would(texts):
    with_dash = [f"{text} —" for text in texts]
    assert hashed_words(pa.chunked_array([texts])) == hashed_words(pa.chunked_array([with_dash]))
