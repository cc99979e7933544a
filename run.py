"""Run a sweep: python run.py -m model=a,b memory=full,none"""

import sys

from tidegauge.pipeline.cli import main

if __name__ == "__main__":
    sys.exit(main(["run", *sys.argv[1:]]))
