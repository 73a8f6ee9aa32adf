import sys

from hf_textclf.cli import main

sys.exit(main())
