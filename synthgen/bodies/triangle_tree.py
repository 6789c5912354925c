"""A tree of boxes over a mesh's triangles, for exact tests of many spheres or prisms against it.

A link's distance grid has a margin of a few percent of its length. This has none, however large the mesh is.
"""

from collections.abc import Callable

import numpy as np

from synthgen.bodies.cache import cached_arrays
from synthgen.bodies.mesh import Mesh
from synthgen.geometry import outlines
from synthgen.geometry.transforms import dot, transform_points

_BRANCHES = 4
_MAX_PAIRS = 20_000  # Of a query and a node, tested at a time. This bounds the memory.
_MAX_UNTRIED_NODES = 8  # A query that is near more nodes of one depth tries a triangle before it goes deeper.
_CODE = ("bodies/triangle_tree.py",)
_TINY = 1e-30

# Takes (k,) queries, and the (k, 3) centres and half sizes of boxes. Returns whether each query may reach into its box.
_BoxTest = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
# Takes (k,) queries and (k, 3, 3) triangles. Returns whether each query touches its triangle.
_TriangleTest = Callable[[np.ndarray, np.ndarray], np.ndarray]


class TriangleTree:
    """Each of a test's n queries has its own (n, 3) `scale` of the mesh, and lies in the frame of the scaled mesh."""

    def __init__(self, mesh: Mesh) -> None:
        order = cached_arrays("trees", mesh.digest, lambda: {"order": _spatial_order(mesh)}, _CODE)["order"]
        self._vertices = mesh.vertices
        self._faces = mesh.faces[order]
        triangles = self._vertices[self._faces]
        low = triangles.min(axis=1)
        high = triangles.max(axis=1)
        # For each depth, the root's first. Node i holds the next depth's nodes from _BRANCHES * i on.
        self._boxes = [((low + high) / 2, (high - low) / 2)]
        while len(low) > 1:
            starts = np.arange(0, len(low), _BRANCHES)
            low = np.minimum.reduceat(low, starts)
            high = np.maximum.reduceat(high, starts)
            self._boxes.insert(0, ((low + high) / 2, (high - low) / 2))

    def touches_spheres(self, centres: np.ndarray, radii: np.ndarray, scale: np.ndarray) -> np.ndarray:
        """Return (n,): whether the surface passes through each sphere."""

        def may_touch(queries: np.ndarray, box_centres: np.ndarray, half_sizes: np.ndarray) -> np.ndarray:
            gaps = np.maximum(np.abs(centres[queries] - box_centres) - half_sizes, 0)
            return dot(gaps, gaps) <= radii[queries] ** 2

        def touches(queries: np.ndarray, triangles: np.ndarray) -> np.ndarray:
            return _squared_distance_from_origin(triangles - centres[queries, None]) <= radii[queries] ** 2

        return self._search(scale, may_touch, touches)

    def touches_prisms(
        self, prism_from_mesh: np.ndarray, half_size: np.ndarray, outline: np.ndarray, scale: np.ndarray
    ) -> np.ndarray:
        """Return (n,): whether the surface passes through each prism, which lies within a box of its `half_size`."""

        def may_touch(queries: np.ndarray, box_centres: np.ndarray, half_sizes: np.ndarray) -> np.ndarray:
            poses = prism_from_mesh[queries, :3]
            offsets = dot(poses[..., :3], box_centres[:, None]) + poses[..., 3]
            reach = dot(np.abs(poses[..., :3]), half_sizes[:, None]) + half_size[queries]
            return (np.abs(offsets) <= reach).all(axis=1)

        def touches(queries: np.ndarray, triangles: np.ndarray) -> np.ndarray:
            in_prism = transform_points(prism_from_mesh[queries], triangles)
            return outlines.prism_touches_triangle(outline[queries], half_size[queries, 2], in_prism)

        return self._search(scale, may_touch, touches)

    def _search(self, scale: np.ndarray, may_touch: _BoxTest, touches: _TriangleTest) -> np.ndarray:
        """Return (n,): whether each query touches any triangle."""
        is_hit = np.zeros(len(scale), bool)

        def test(queries: np.ndarray, faces: np.ndarray) -> None:
            triangles = self._vertices[self._faces[faces]] * scale[queries, None]
            is_hit[queries[touches(queries, triangles)]] = True

        leaf_depth = len(self._boxes) - 1
        pending = [(0, np.arange(len(scale)), np.zeros(len(scale), int))]
        while pending:
            depth, queries, nodes = pending.pop()
            centres, half_sizes = self._boxes[depth]
            is_open = ~is_hit[queries] & (nodes < len(centres))
            queries = queries[is_open]
            nodes = nodes[is_open]
            is_near = may_touch(queries, centres[nodes] * scale[queries], half_sizes[nodes] * scale[queries])
            queries = queries[is_near]
            nodes = nodes[is_near]
            if not len(queries):
                continue

            if depth == leaf_depth:
                test(queries, nodes)
                continue
            # One triangle often settles a query, which then need not visit all the others within its reach.
            _, firsts, counts = np.unique(queries, return_index=True, return_counts=True)
            crowded = firsts[counts > _MAX_UNTRIED_NODES]
            if len(crowded):
                test(queries[crowded], nodes[crowded] * _BRANCHES ** (leaf_depth - depth))
            children = (nodes[:, None] * _BRANCHES + np.arange(_BRANCHES)).ravel()
            queries = np.repeat(queries, _BRANCHES)
            for start in range(0, len(queries), _MAX_PAIRS):
                chunk = slice(start, start + _MAX_PAIRS)
                pending.append((depth + 1, queries[chunk], children[chunk]))
        return is_hit


def _spatial_order(mesh: Mesh) -> np.ndarray:
    """Return an order of the faces in which each run of a power of two lies close together."""
    triangles = mesh.triangles
    # With both corners of its bounds as a triangle's coordinates, the long ones are parted from the short ones too.
    bounds = np.hstack([triangles.min(axis=1), triangles.max(axis=1)])
    order = np.arange(len(bounds))
    run_length = 1 << (len(bounds) - 1).bit_length()
    while run_length > 2:
        starts = np.arange(0, len(order), run_length)
        runs = np.arange(len(order)) // run_length
        ordered = bounds[order]
        spread = np.maximum.reduceat(ordered, starts) - np.minimum.reduceat(ordered, starts)
        keys = ordered[np.arange(len(order)), spread.argmax(axis=1)[runs]]
        order = order[np.lexsort([keys, runs])]
        run_length //= 2
    return order


def _squared_distance_from_origin(triangles: np.ndarray) -> np.ndarray:
    """Return the (k,) squared distances of (k, 3, 3) triangles from the origin."""
    edges = np.roll(triangles, -1, axis=1) - triangles
    shares = np.clip(-dot(triangles, edges) / np.maximum(dot(edges, edges), _TINY), 0, 1)
    nearest = triangles + shares[..., None] * edges
    to_edges = dot(nearest, nearest).min(axis=1)
    normal = np.cross(edges[:, 0], edges[:, 1])
    is_over_face = (dot(np.cross(triangles, edges), normal[:, None]) > 0).all(axis=1)
    to_plane = dot(triangles[:, 0], normal) ** 2 / np.maximum(dot(normal, normal), _TINY)
    return np.where(is_over_face, to_plane, to_edges)
