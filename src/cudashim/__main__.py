"""`python -m cudashim`."""

import sys

from cudashim.launch.main import main

main(["cudashim", *sys.argv[1:]])
