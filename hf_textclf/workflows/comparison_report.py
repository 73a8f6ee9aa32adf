"""A comparison as a table, for the terminal and for a page with a plot."""

from pathlib import Path
from typing import Any

from hf_textclf.evaluation.charts import Axis, Chart, Series
from hf_textclf.evaluation.tables import NAMES, Table
from hf_textclf.explaining.pages import render, write_page


def comparison_table(results: list[dict[str, Any]]) -> Table:
    best = results[0]
    has_test = any(each.get("test_score") is not None for each in results)
    headings = ["Model", "Vs best", NAMES[best["metric"]], "Interval", *["Test"] * has_test]
    rows = []
    for each in results:
        if each["score"] is None:
            rows.append([each["model"], "failed"])
            continue
        verdict = "best" if each is best else "worse" if each["worse_than_best"] else "tied"
        interval = "{:.3f}-{:.3f}".format(*each["interval"]) if each["interval"] else ""
        on_test = ["" if each["test_score"] is None else f"{each['test_score']:.3f}"] * has_test
        costs = [f"{each['training_seconds']:.1f}", f"{each['texts_per_second']:,}", f"{each['megabytes']:.1f}"]
        rows.append([each["model"], verdict, f"{each['score']:.3f}", interval, *on_test, *costs])
    note = "Intervals are 95%. By a paired test, a tied model may be as good as the best. Speed is on one thread."
    return Table(f"Scores on {best['rows']:,} unseen rows", note, [*headings, "Train s", "Texts/s", "MB"], rows, 2)


def write_comparison(path: Path, results: list[dict[str, Any]], title: str) -> None:
    done = [each for each in results if each["score"] is not None]
    speeds, scores = [each["texts_per_second"] / 1000 for each in done], [each["score"] for each in done]
    dots = [Series(each["model"], [point], False) for each, *point in zip(done, speeds, scores, strict=True)]  # type: ignore[list-item]
    name = NAMES[done[0]["metric"]]
    x, y = Axis.around("Thousand texts a second", [0, *speeds]), Axis.around(name, scores)
    plot = Chart(f"{name} against speed", "A dot for each model.", x, y, dots, names_at_dots=True)
    failures = [each for each in results if each["score"] is None]
    values = {"title": title, "table": comparison_table(results), "plot": plot, "failures": failures}
    write_page(path, render("workflows/templates/comparison.jinja", **values))
