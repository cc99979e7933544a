"""What a sweep costs beyond its model: tidegauge, Inspect AI and a bare loop, in turn, against one server.

CPU a turn is that of the whole process tree, less a run of two episodes, which stands for start-up. It is a
mean, with its standard error: the least would favour short runs, which can fall into a host's quiet second.
Linux only. Inspect is installed into an environment of its own: build/inspect-venv, or $INSPECT_VENV.
"""

import argparse
import subprocess
import sys
import time
from operator import attrgetter
from statistics import mean, median, stdev

from contestants import ENVIRONMENT, HERE, Load, bare_loop, inspect_ai, server, tidegauge

LATENCY, IN_FLIGHT = 0.2, 256


def cpu(peers, rounds):
    with server() as address:
        for episodes, turns in ((100, 30), (64, 300)):
            print(f"\nCPU a turn: {episodes} episodes of {turns} turns, 64 in flight, instant replies")
            loads = Load(2, turns), Load(episodes + 2, turns)
            pairs = {contestant: [] for contestant in (tidegauge, *peers)}
            for contestant in pairs:
                contestant(address, Load(2, 2))  # fills the caches of bytecode and fonts
            for contestant in _turns(list(pairs), rounds, long=turns > 30):
                pairs[contestant].append([contestant(address, load) for load in loads])
            costs = {contestant: [*map(_milliseconds, played)] for contestant, played in pairs.items()}
            for contestant, each in costs.items():
                error = f"± {stdev(each) / len(each) ** 0.5:.2f}" if len(each) > 1 else ""
                line = f"  {contestant.__name__:11}{mean(each):6.2f} {error:6} ms over {len(each):2} runs"
                if contestant is tidegauge:
                    whole = max((whole for _, whole in pairs[tidegauge]), key=attrgetter("worker_megabytes"))
                    print(f"{line}; {whole.stored_bytes / whole.requests:.0f} bytes a turn; {_peak(whole)}")
                else:
                    print(f"{line}; {mean(each) / mean(costs[tidegauge]):.2f} times tidegauge's")


def _turns(contestants, rounds, long):
    """They alternate, so that all meet the host's good and bad minutes. The quick ones play more often."""
    quick = [each for each in contestants if each is not inspect_ai]
    for number in range(rounds):
        yield from quick * (1 if long else 4)
        # One run of long episodes takes Inspect ten minutes.
        if inspect_ai in contestants and (not long or number == rounds // 2):
            yield inspect_ai


def _milliseconds(pair):
    start, whole = pair
    return 1000 * (whole.cpu - start.cpu) / (whole.requests - start.requests)


def busy(peers, _):
    loads = [("equal episodes of 30 turns", Load(IN_FLIGHT, 30, IN_FLIGHT), 0)]
    loads += [("20 times as many episodes, of 1 to 30 turns", Load(20 * IN_FLIGHT, 30, IN_FLIGHT), 30)]
    for title, load, longest in loads:
        print(f"\nServer busy: {IN_FLIGHT} in flight at {LATENCY * 1000:.0f} ms, {title}")
        with server(LATENCY, longest) as address:
            # Inspect would take many minutes over the second load.
            for contestant in (tidegauge, *(peer for peer in peers if not (longest and peer is inspect_ai))):
                run = contestant(address, load)
                print(f"  {contestant.__name__:11}{run.requests * LATENCY / (IN_FLIGHT * run.span):7.1%}")


def start(_, rounds):
    def help_seconds():
        began = time.perf_counter()
        command = [sys.executable, HERE.parent / "run.py", "--help"]
        subprocess.run(command, env=ENVIRONMENT, capture_output=True, check=True)
        return time.perf_counter() - began

    print(f"\n--help answers after {median(help_seconds() for _ in range(rounds)):.2f} s")
    with server() as address:
        runs = [tidegauge(address, Load(100, 1, 16), "mlflow.enabled=true") for _ in range(rounds)]
    print(f"The first request leaves after {median(run.first_request for run in runs):.2f} s, with MLflow on")


def scale(*_):
    print("\nScaling: episodes of 10 turns")
    with server() as address:
        for episodes in (1000, 10_000):
            run = tidegauge(address, Load(episodes, 10))
            print(f"  {episodes:6,}: {run.wall:5.1f} s, {run.span:5.1f} s of it in play; {_peak(run)}")


def _peak(run):
    return f"worker peak {run.worker_megabytes:.0f} MB"


def main():
    parts = {part.__name__: part for part in (cpu, busy, start, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--no-inspect", action="store_true")
    options = parser.parse_args()
    for name in options.only:
        parts[name]([bare_loop] if options.no_inspect else [bare_loop, inspect_ai], options.rounds)


if __name__ == "__main__":
    main()
