"""Measures the server's and the workers' hot paths, as JSON lines. See docs/datapath.md."""

import argparse
import json
from pathlib import Path

from benchmarks.datapath import flood, live
from benchmarks.datapath.checkout import Checkout


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.datapath", description=__doc__)
    parser.add_argument("--against", type=Path, help="another checkout, to measure in turn")
    parser.add_argument("--seconds", type=float, default=3, help="of each measurement")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("server", help="segments per second, from a UDP socket")
    commands.add_parser("costs", help="the server's CPU for versions, and for 1,000 workers")
    share = commands.add_parser("share", help="a worker's CPU outside its learner")
    share.add_argument("cases", nargs="+", metavar="ENV")
    sizes = commands.add_parser("sizes", help="time and memory by the model's size")
    sizes.add_argument("cases", nargs="+", type=int, metavar="PARAMETERS")
    return parser.parse_args()


def main() -> None:
    options = parse()
    measure = {
        "server": lambda checkout, _case, seconds: flood.measure(checkout, seconds),
        "costs": lambda checkout, _case, _seconds: checkout.answer("costs"),
        "share": live.share,
        "sizes": live.size,
    }[options.command]
    roots = filter(None, [Path(__file__).parents[2], options.against])
    checkouts = [Checkout(root.resolve()) for root in roots]
    for case in getattr(options, "cases", [None]):
        for checkout in checkouts:
            figures = measure(checkout, case, options.seconds)
            rounded = {name: float(f"{value:.4g}") for name, value in figures.items()}
            print(json.dumps({"checkout": checkout.root.name, "case": case} | rounded), flush=True)


main()
