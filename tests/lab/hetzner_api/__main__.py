"""Serve the stand-in Hetzner API from a state file until ended."""

import argparse
from pathlib import Path

from .service import HetznerApi


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tests.lab.hetzner_api", description=__doc__)
    parser.add_argument("--listen", metavar="HOST:PORT", default="127.0.0.1:0", help="port 0 picks a free one")
    parser.add_argument("--state", metavar="FILE", type=Path, required=True, help="read again whenever it changes")
    arguments = parser.parse_args()
    host, _, port = arguments.listen.rpartition(":")
    api = HetznerApi(arguments.state, host, int(port))
    print(api.endpoint, flush=True)
    api.serve_forever()


if __name__ == "__main__":
    main()
