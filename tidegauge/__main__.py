import sys

from tidegauge.pipeline.cli import main

sys.exit(main())
