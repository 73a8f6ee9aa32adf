import json

from hf_textclf.cli import main


def test_facts(saved, tmp_path, capsys):
    saved("text,label\ngood,pos\nGood,pos\nso so,pos\nso so,neg\nterrible,neg\nno label,\n", "train.csv")
    saved("text,label\ngood,pos\nnew,odd\n", "test.csv")
    main(["inspect", str(tmp_path), "--json"])
    facts = json.loads(capsys.readouterr().out)
    assert (facts["format"], facts["encoding"], facts["columns"]) == ("CSV", "utf-8", ["text", "label"])
    assert (facts["rows"], facts["labels"], facts["duplicates"]) == (5, {"neg": 2, "pos": 3}, 2)
    assert facts["characters"] == {"min": 4, "median": 5, "p95": 8, "max": 8, "mean": 5.2}
    assert facts["conflicts"] == {"texts": 1, "examples": [{"text": "so so", "labels": ["pos", "neg"]}]}
    assert facts["skipped"] == {"without a label": {"count": 1, "first_lines": [7]}}
    assert facts["overlap"] == [{"splits": ["train", "test"], "rows": 1}]
    assert facts["splits"]["test"]["rows"] == 2
    assert "'odd'" in facts["problems"][0]


def test_label_order_is_no_conflict(saved, capsys):
    main(["inspect", str(saved("text,label\none,a|b\none,b|a\ntwo,a\ntwo,\nthree,b\n")), "--json"])
    assert json.loads(capsys.readouterr().out)["conflicts"]["examples"] == [{"text": "two", "labels": [["a"], []]}]


def test_the_table_shows_markup_and_escapes_as_text(saved, capsys):
    main(["inspect", str(saved("text,label\n\x1b[2Jhi,[/bold]\n\x1b[2Jhi,:smile:\n"))])
    shown = capsys.readouterr().out
    assert "[/bold]" in shown and ":smile:" in shown and "1 (50.0%)" in shown
    assert "\\x1b[2Jhi" in shown and "\x1b[2J" not in shown


def test_regression_shows_its_values(saved, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    main(["inspect", str(saved("text,label\none,0.5\ntwo,1.5\nthree,4\n"))])
    assert "min 0.5, median 1.5, p95 4, max 4, mean 2" in capsys.readouterr().out
