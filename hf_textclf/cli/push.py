import argparse

from hf_textclf.inference.loading import load_predictor
from hf_textclf.publishing.hub import find_summary, push_model


def main(given: argparse.Namespace) -> None:
    print(push_model(load_predictor(given.model), find_summary(given.model), given.repo_id, given.public))
