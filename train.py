"""The same as `hf-textclf train`, as a script for torchrun and accelerate launch."""

import sys

from hf_textclf.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
