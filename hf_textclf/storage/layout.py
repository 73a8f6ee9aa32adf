"""The files of a model's folder."""

CONFIG_NAME = "config.json"
WEIGHTS_NAME = "model.safetensors"
TOKENIZER_NAME = "tokenizer.json"
TOKENIZER_CONFIG_NAME = "tokenizer_config.json"
SUMMARY_NAME = "training_summary.json"
HASHES_NAME = "training_summary.hashes"  # of the training texts: kept apart, since millions are slow to parse
CARD_NAME = "README.md"
GRAPH_NAME = "model.onnx"

# These two exist only while one model replaces another, or after a process was killed doing so.
JOURNAL_NAME = ".hf-textclf-replacing"  # lists the files of both models
BACKUP_NAME = ".hf-textclf-previous"  # a folder that holds the whole old model

# Entries of config.json that describe the folder, and not the model.
CHECKSUM_FIELD = "weights_checksum"
FILES_FIELD = "model_files"

NEEDED = (CONFIG_NAME, TOKENIZER_NAME, TOKENIZER_CONFIG_NAME, WEIGHTS_NAME)
# transformers would add the tokens in these to any tokenizer that it finds beside them.
EXTRA_TOKENS = ("special_tokens_map.json", "added_tokens.json")
MODEL_TYPE_PREFIX = "textclf_"
