"""Our speed beside the fastest peer's, in the same run and on the same texts.

python benchmarks/speed.py DATA_FOLDER [--only fasttext plain] [--rounds 5]

DATA_FOLDER holds sst2, imdb, thucnews, waimai_10k and ag_news. Run it on an idle machine.
"""

import argparse
import statistics
import tempfile
from pathlib import Path

import speed_of_doors
import speed_of_prediction
import speed_of_training
import transformers
from workbench import Workbench

PARTS = {
    "fasttext": speed_of_prediction.beside_fasttext,
    "plain": speed_of_prediction.beside_plain,
    "single": speed_of_prediction.one_at_a_time,
    "ids": speed_of_prediction.from_ids,
    "epoch": speed_of_training.epochs,
    "command": speed_of_training.whole_command,
    "doors": speed_of_doors.doors,
    "options": speed_of_doors.options,
    "scale": speed_of_doors.scale,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scratch", type=Path, help="keep the models here between runs")
    given = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Workbench(given.data, given.scratch or Path(scratch), given.rounds)
        bench.scratch.mkdir(exist_ok=True)
        print("| Work | Ours | Beside | Its speed | Ratio |\n|---|---|---|---|---|")
        for part in given.only:
            PARTS[part](bench)
    if bench.load_seconds:
        print(f"\nLoading a model, which the rows leave out, took {statistics.median(bench.load_seconds):.2f} s.")


if __name__ == "__main__":
    main()
