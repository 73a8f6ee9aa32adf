"""Our speed beside the fastest peer's, in the same run and on the same texts.

python benchmarks/speed.py DATA_FOLDER [--only fasttext families] [--rounds 5]

DATA_FOLDER holds the sets of docs/accuracy.md. Run it on an idle machine.
"""

import speed_of_doors
import speed_of_prediction
import speed_of_train_command
import speed_of_training
from workbench import run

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
    "release": speed_of_train_command.beside_earlier_release,
    "busy": speed_of_train_command.on_a_busy_machine,
    "sentences": speed_of_train_command.beside_fasttext,
    "rows": speed_of_train_command.millions_of_rows,
}

if __name__ == "__main__":
    run(PARTS, __doc__)
