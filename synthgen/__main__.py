"""`python -m synthgen`."""

from synthgen.cli.main import main

main()
