import argparse
from pathlib import Path

from hf_textclf.inference.loading import load_predictor
from hf_textclf.publishing.onnx_export import GRAPH_NAME, export_onnx


def main(given: argparse.Namespace) -> None:
    predictor = load_predictor(given.model)
    predictor.model.float()  # whatever it was saved in
    folder = Path(given.output).expanduser()
    difference = export_onnx(predictor, folder, given.overwrite)
    graph = folder / GRAPH_NAME
    print(f"Saved {graph} ({graph.stat().st_size / 1e6:.1f} MB), within {difference:.1e} of the model")
