"""Our speed beside the fastest peer's, in the same run and on the same texts.

python benchmarks/speed.py DATA_FOLDER [--only fasttext families] [--rounds 5]

DATA_FOLDER holds the sets of docs/accuracy.md. Run it on an idle machine.
"""

import argparse
import tempfile
from pathlib import Path

import speed_of_doors
import speed_of_prediction
import speed_of_training
import transformers
from workbench import Workbench

PARTS = {
    "fasttext": speed_of_prediction.beside_fasttext,
    "start": speed_of_doors.start,
    "million": speed_of_doors.million,
    "install": speed_of_doors.install,
    "compressed": speed_of_doors.compressed,
    "families": speed_of_prediction.other_families,
    "options": speed_of_prediction.options,
    "limit": speed_of_prediction.limit,
    "forward": speed_of_training.forward_passes,
    "epoch": speed_of_training.epochs,
    "command": speed_of_training.whole_command,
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


if __name__ == "__main__":
    main()
