"""hf-textclf serve: a model behind an HTTP API."""

import argparse
from pathlib import Path

from hf_textclf.cli.parser import MODEL_HELP, add_overrides, count, overrides
from hf_textclf.errors import import_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "If HF_TEXTCLF_API_KEY is set, clients must send its value as a bearer token. SIGHUP loads the model again."
    )
    parser.add_argument("model", help=MODEL_HELP)
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on; 0.0.0.0 lets other machines in")
    parser.add_argument("--port", type=int, default=8000, help="the port to listen on; 0 takes any that is free")
    parser.add_argument("--workers", type=count, default=1, help="how many processes answer, on one core each")
    parser.add_argument(
        "--allow-host",
        action="append",
        metavar="NAME",
        help="also answer to this name and to its pages, as behind a proxy; may be repeated, or be *.example.com",
    )
    parser.add_argument(
        "--cors-origin",
        action="append",
        metavar="URL",
        help="let the pages of this site call the server, such as https://app.example.com; may be repeated",
    )
    add_overrides(parser)


def main(given: argparse.Namespace) -> None:
    for module in ("httptools", "msgspec", "prometheus_client", "starlette", "uvicorn"):
        import_extra(module, "serve")
    from hf_textclf.serving.running import serve
    from hf_textclf.serving.starting import Options

    source = folder if (folder := Path(given.model).expanduser()).is_dir() else given.model
    allowed_hosts, cors_origins = given.allow_host or [], given.cors_origin or []
    serve(Options(source, given.host, given.port, allowed_hosts, cors_origins, overrides(given)), given.workers)
