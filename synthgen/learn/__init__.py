"""Networks and training. The only package that needs torch."""

from importlib.util import find_spec

from synthgen.errors import MissingExtra


def need(*modules: str) -> None:
    for module in modules:
        if find_spec(module) is None:
            raise MissingExtra(f'This needs {module}. In the clone of synthgen, run: pip install -e ".[train]"')


need("torch")
