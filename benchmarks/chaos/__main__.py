"""Kill and pause executors, planners, the monitor and the broker, then check the invariants."""

import argparse
import sys
import tempfile

from benchmarks.chaos.harness import Chaos, plan
from tests.support.cluster import Cluster


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.chaos", description=__doc__)
    parser.add_argument("--runs", type=int, default=10_000)
    parser.add_argument("--kills", type=int, default=100, help="pauses come on top of these")
    parser.add_argument("--nodes", type=int, choices=(1, 3), default=1)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--unfenced", action="store_true", help="show that the audit can fail")
    parser.add_argument("--keep", metavar="DIR", help="keep the streams and logs there")
    args = parser.parse_args()

    with (
        tempfile.TemporaryDirectory() as scratch,
        Cluster(args.keep or scratch, nodes=args.nodes) as cluster,
    ):
        chaos = Chaos(cluster, args.seed, fenced=not args.unfenced)
        report = chaos.run(
            args.runs, plan(args.seed, args.kills), lambda line: print(line, file=sys.stderr)
        )
    print(f"{report.acknowledged:,} tasks on {args.nodes} node(s) in {report.seconds:.0f} s")
    print(f"strikes: {dict(report.strikes)}")
    print(f"runs that changed executor: {report.takeovers:,}")
    print(f"endings: {dict(report.endings)}")
    print(f"violations: {len(report.violations)}", *report.violations[:20], sep="\n  ")
    return 1 if report.violations else 0


if __name__ == "__main__":
    sys.exit(main())
