"""Keeps what an engine has made of a mesh or a texture for as long as the world holds that, and no longer."""

import weakref
from collections.abc import Callable, Hashable
from typing import Any


def weak_cache(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `functools.cache`, but results are dropped with their first argument, to which they must not refer."""
    results: weakref.WeakKeyDictionary[Any, dict[Hashable, Any]] = weakref.WeakKeyDictionary()

    def cached(owner: Any, *options: Hashable) -> Any:
        try:
            return results[owner][options]
        except KeyError:
            result = function(owner, *options)
            results.setdefault(owner, {})[options] = result
            return result

    return cached
