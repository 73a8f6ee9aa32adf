import pytest
from samples import write_csv

from hf_textclf import Predictor
from hf_textclf.data.rows import read_rows
from hf_textclf.prediction.uncertain import most_uncertain

CLEAR = ["stripes gallop savanna", "orchard cider crisp", "lassi chutney tropical"]
MIXED = "today we saw stripes and then it was a very cider"


@pytest.fixture
def chosen(trained, tmp_path):
    def choose(texts, labels, count):
        path = write_csv(tmp_path / "pool.csv", texts, labels)
        table, found = most_uncertain(Predictor.from_pretrained(trained()), read_rows(path), count)
        assert len(table) == len(found.logits)
        return table["text"].to_pylist()

    return choose


def test_the_least_certain_come_first_without_near_duplicates(chosen):
    first, *rest = chosen([*CLEAR, MIXED, MIXED, MIXED.upper(), f"{MIXED} the", ""], [""] * 8, 10)
    assert MIXED in first.lower() and sorted(rest) == sorted(CLEAR)


def test_labelled_rows_count_only_if_there_are_no_others(chosen):
    assert chosen([MIXED, CLEAR[0]], ["zebra", ""], 2) == CLEAR[:1]
    assert chosen([CLEAR[0], MIXED], ["zebra", "apple"], 1) == [MIXED]
    assert chosen(["", " "], ["", ""], 1) == []
