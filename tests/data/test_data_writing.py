import csv
import datetime
import json
import zipfile

import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

from hf_textclf.data.rows import read_rows
from hf_textclf.data.writing import json_lines, write_tables
from hf_textclf.errors import UserError

SUFFIXES = [".jsonl", ".json", ".csv", ".tsv", ".xlsx", ".parquet"]
FORMULAS = ["=1+1", "+A1", "-A1", "@SUM(A1)", "\t=1", "{=1+1}", "<r>x & y</r>", "-1"]


def csv_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def sheet_rows(path):
    return CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()


def test_json_lines_equal_the_standard_library():
    rows = [
        {'a "b"': "好 \\ \n\x00\u2028", "n": 1, "x": 1.0, "ok": True, "tags": ["a", None, '"'], "meta": {"k": [1]}},
        {'a "b"': None, "n": None, "x": None, "ok": None, "tags": None, "meta": None},
        {'a "b"': "", "n": -(2**60), "x": -1e-7, "ok": False, "tags": [], "meta": {"k": []}},
    ]
    lines = json_lines(pa.Table.from_pylist(rows * 2)[2:]).decode().splitlines()
    assert [repr(json.loads(line)) for line in lines] == [repr(row) for row in (rows * 2)[2:]]


def test_json_lines_of_other_types():
    table = pa.table(
        {
            "label": pa.array(["a", "a"]).dictionary_encode(),
            "score": pa.array([0.93, float("nan")], pa.float32()),
            "day": [datetime.date(2024, 1, 2), None],
        }
    )
    assert json_lines(table) == (
        b'{"label": "a", "score": 0.93, "day": "2024-01-02"}\n{"label": "a", "score": null, "day": null}\n'
    )
    assert json_lines(table[:0]) == b""


def test_csv_has_a_byte_order_mark_and_no_formula(tmp_path):
    path = tmp_path / "out.csv"
    write_tables(path, [pa.table({"=name": ["好", *FORMULAS]})])
    assert path.read_bytes().startswith(b"\xef\xbb\xbf")
    expected = ["'=name", "好", *("'" + text for text in FORMULAS[:5]), *FORMULAS[5:]]
    assert csv_rows(path) == [[text] for text in expected]


def test_xlsx_has_no_formula(tmp_path):
    path = tmp_path / "out.xlsx"
    write_tables(path, [pa.table({"text": FORMULAS})])
    assert sheet_rows(path)[1:] == [[text] for text in FORMULAS]
    assert b"</f>" not in zipfile.ZipFile(path).read("xl/worksheets/sheet1.xml")


def test_xlsx_keeps_numbers_exact_and_says_what_it_cuts(tmp_path, notes):
    table = pa.table({"id": [2**60], "score": pa.array([0.93], pa.float32()), "tags": [["好"]], "text": ["x" * 40_000]})
    write_tables(tmp_path / "out.xlsx", [table])
    assert sheet_rows(tmp_path / "out.xlsx")[1] == [str(2**60), 0.93, '["好"]', "x" * 32_767]
    assert "Cut 1 cell" in notes.text


def test_xlsx_refuses_more_rows_than_a_sheet_holds(tmp_path):
    with pytest.raises(UserError, match="at most 1,048,576 rows"):
        write_tables(tmp_path / "out.xlsx", [pa.table({"text": pa.nulls(1_048_576)})])


def test_columns_that_appear_or_change_late_are_kept(tmp_path):
    tables = [pa.table({"id": [1], "n": [1]}), pa.table({"id": ["x"], "n": [0.5], "tags": [["a", "b"]]})]
    write_tables(tmp_path / "out.parquet", tables)
    written = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pydict()
    assert written == {"id": ["1", "x"], "n": [1, 0.5], "tags": [None, ["a", "b"]]}
    write_tables(tmp_path / "out.csv", tables)
    assert csv_rows(tmp_path / "out.csv") == [["id", "n", "tags"], ["1", "1", ""], ["x", "0.5", '["a", "b"]']]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_what_is_written_reads_back(suffix, tmp_path, pairs):
    table = pa.table({"text": ['好, "吃"\n啊', "007"], "label": [["a", "b"], []]})
    write_tables(tmp_path / f"out{suffix}", [table, table[:0], table])
    assert pairs(tmp_path / f"out{suffix}") == [('好, "吃"\n啊', ["a", "b"]), ("007", [])] * 2


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failure_leaves_the_old_file_and_nothing_else(suffix, saved, tmp_path):
    def tables():
        yield pa.table({"text": ["one"]})
        raise KeyboardInterrupt

    path = saved("old", f"out{suffix}")
    with pytest.raises(KeyboardInterrupt):
        write_tables(path, tables())
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize("name", ["out.docx", "missing/out.csv"])
def test_a_bad_path_is_refused_before_any_work(name, tmp_path):
    tables = iter(["untouched"])
    with pytest.raises(UserError, match="--output"):
        write_tables(tmp_path / name, tables)
    assert list(tables) == ["untouched"]


def test_a_workbook_keeps_its_types(tmp_path):
    day = datetime.date(2024, 1, 2)
    rows = [["text", "when", "n"], ["one", day, 7], ["two", datetime.datetime(2024, 1, 2, 3, 4), "007"], ["3", "", 0.5]]
    with xlsxwriter.Workbook(tmp_path / "in.xlsx", {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet = book.add_worksheet()
        for index, row in enumerate(rows):
            sheet.write_row(index, 0, row)
    for suffix in SUFFIXES:
        write_tables(tmp_path / f"out{suffix}", (part.table for part in read_rows(tmp_path / "in.xlsx")))
    assert sheet_rows(tmp_path / "out.xlsx") == rows
    assert csv_rows(tmp_path / "out.csv")[1::2] == [["one", "2024-01-02", "7"], ["3", "", "0.5"]]
    assert [row["n"] for row in json.loads((tmp_path / "out.json").read_text())] == [7, "007", 0.5]


def test_a_cell_is_cut_in_utf16_units(tmp_path):
    write_tables(tmp_path / "out.xlsx", [pa.table({"text": ["🙂" * 20_000]})])
    assert sheet_rows(tmp_path / "out.xlsx")[1] == ["🙂" * 16_383]
