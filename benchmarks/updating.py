"""What `train --from` keeps and learns when it gets a few hundred new rows, beside training on everything again.

python benchmarks/updating.py DATA/banking77 [--test] [--only corrected random] [--model lstm] [--scratch DIR]

The starting model trains on a share of the training file, without three labels if there are many. New rows come from
the rest of that file. So do the rows that score the models, unless --test asks for the test file.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import transformers
from corpus import read

from hf_textclf import TextClassifier

Rows = list[tuple[str, str]]
NEW_LABELS, ROWS_A_NEW_LABEL, NEW_ROWS = 3, 30, 300
PARTS = ("corrected", "corrections", "random", "repeated", "large", "unrehearsed", "retrained")


class Trial:
    def __init__(self, given: argparse.Namespace, scratch: Path) -> None:
        self.given, self.scratch, random = given, scratch, np.random.default_rng(given.seed)
        rows = list(zip(*read(given.folder, "train"), strict=True))
        rows = [rows[row] for row in random.permutation(len(rows))]
        if given.test:
            self.scored = list(zip(*read(given.folder, "test"), strict=True))
        else:
            self.scored, rows = rows[: len(rows) // 5], rows[len(rows) // 5 :]
        names = sorted({label for _, label in rows})
        self.new = set(random.permutation(names)[: NEW_LABELS if len(names) > 20 else 0].tolist())
        self.added = [[row for row in rows if row[1] == name][:ROWS_A_NEW_LABEL] for name in sorted(self.new)]
        rows = [row for row in rows if row[1] not in self.new]
        self.old, self.spare = rows[: int(given.share * len(rows))], rows[int(given.share * len(rows)) :]
        self.start = scratch / f"{given.folder.name}-{given.model}-{given.seed}-{given.share}-{given.test}"
        if not self.start.exists():
            fitted(self.old, model=given.model).save_pretrained(self.start)
        self.first = TextClassifier.from_pretrained(self.start)
        self.mistakes = [
            row for row, right in zip(self.spare, rights(self.first, self.spare), strict=True) if not right
        ]

    def report(self, name: str, model: TextClassifier, corrections: Rows, seconds: float | None = None) -> None:
        old, new = ([row for row in self.scored if (row[1] in self.new) == is_new] for is_new in (False, True))
        scores = model.predict_proba([text for text, _ in old]).max(1)
        shares = [rights(model, old), scores, rights(model, new if self.new & set(model.classes_) else [])]
        cells = [f"{100 * each.mean():.1f}" if len(each) else "" for each in (*shares, rights(model, corrections))]
        print(f"| {name} | {' | '.join(cells)} | {'' if seconds is None else f'{seconds:.0f}'} |", flush=True)

    def run(self, name: str, steps: list[Rows], corrections: Rows, **settings: Any) -> None:
        """Each step goes on from the one before. None is scored as it trains, so the time is that of the fits."""
        settings, started = {"start_from": self.start, "validation_fraction": 0} | settings, time.process_time()
        for number, rows in enumerate(steps):
            model = fitted(rows, **settings)
            model.save_pretrained(folder := self.scratch / f"step-{number}")
            settings["start_from"] = folder
        self.report(name, model, corrections, time.process_time() - started)

    def run_part(self, part: str) -> None:
        wrong, added = self.mistakes[:NEW_ROWS], [row for rows in self.added for row in rows]
        update = f"{len(wrong)} corrections" + f" and {len(self.new)} new labels" * bool(self.new)
        if part == "corrected":
            self.run(update, [wrong + added], wrong)
        elif part == "corrections":
            if self.new:  # or it is the run above
                self.run(f"{len(wrong)} corrections", [wrong], wrong)
        elif part == "random":
            self.run(f"{NEW_ROWS} random rows", [self.spare[:NEW_ROWS]], [])
        elif part == "repeated":
            steps = [wrong[step::5] + (self.added[step] if step < len(self.added) else []) for step in range(5)]
            self.run(f"{update}, in five updates", steps, wrong)
        elif part == "large":
            self.run(f"{len(self.spare):,} random rows", [self.spare], [])
        elif part == "unrehearsed":
            self.run(f"{update}, with no rehearsal", [wrong + added], wrong, rehearse=False)
        else:
            everything = [self.old + wrong + added]
            self.run(
                f"A new model on the old rows, {update}", everything, wrong, start_from=None, model=self.given.model
            )


def fitted(rows: Rows, **settings: Any) -> TextClassifier:
    return TextClassifier(disable_tqdm=True, **settings).fit([text for text, _ in rows], [label for _, label in rows])


def rights(model: TextClassifier, rows: Rows) -> np.ndarray:
    return (
        model.predict([text for text, _ in rows]) == np.array([label for _, label in rows], object)
        if rows
        else np.zeros(0)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--test", action="store_true")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--model", default="cnn")
    parser.add_argument("--share", type=float, default=0.6, help="of the rows that train the starting model")
    parser.add_argument("--seed", type=int, default=0, help="it picks the rows and the new labels")
    parser.add_argument("--scratch", type=Path, help="keep the starting model here between runs")
    given = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as scratch:
        trial = Trial(given, given.scratch or Path(scratch))
        print("| New rows | Old labels, % | Mean score, % | New labels, % | Corrections held, % | CPU s |")
        print("|---|---|---|---|---|---|")
        trial.report(f"None: the starting model, of {len(trial.old):,} rows", trial.first, [])
        for part in given.only:
            trial.run_part(part)


if __name__ == "__main__":
    main()
