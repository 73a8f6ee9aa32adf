import argparse
import json
from dataclasses import replace

from hf_textclf.cli.parser import read_options
from hf_textclf.data.loading import load_for_evaluation
from hf_textclf.evaluation.headline import headline_metrics
from hf_textclf.inference.loading import load_predictor


def main(given: argparse.Namespace) -> None:
    predictor = load_predictor(given.model)
    data = load_for_evaluation(given.data, replace(read_options(given), problem_type=predictor.labels.problem_type))
    targets = predictor.labels.encode(data)
    figures = {"rows": len(data)} | headline_metrics(predictor.predict(data.texts), targets)
    print(json.dumps(figures) if given.json else "\n".join(f"{name} {value}" for name, value in figures.items()))
