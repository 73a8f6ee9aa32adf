"""Where this package keeps what it can work out again."""

import os
from pathlib import Path


def cache_folder() -> Path:
    """HF_TEXTCLF_CACHE, or else a folder in Hugging Face's home. It may not exist yet, and may be read-only."""
    home = os.environ.get("HF_HOME") or Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "huggingface")
    return Path(os.environ.get("HF_TEXTCLF_CACHE") or Path(home, "hf_textclf")).expanduser()
