"""Networks and training. The only package that needs torch."""

from importlib.util import find_spec

from synthgen.errors import MissingExtra

if find_spec("torch") is None:
    raise MissingExtra('This needs PyTorch. In the clone of synthgen, run: pip install ".[train]"')
