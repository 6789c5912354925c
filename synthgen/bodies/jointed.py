"""A jointed object, such as a cabinet, in the robot's place."""

from dataclasses import replace

import numpy as np

from synthgen.bodies.arm import TIP, Arm
from synthgen.bodies.body import Body, Link
from synthgen.bodies.mesh import by_texture
from synthgen.geometry.transforms import invert, length


def fused(body: Body) -> Body:
    """With the links that are fixed to one another made one, under the name and in the frame of the topmost."""
    poses, heads = body.forward(np.zeros(len(body.joints))), [body.head(i) for i in range(len(body.links))]
    head_from_link, kept, links = invert(poses[heads]) @ poses, sorted(set(heads)), []
    for head in kept:
        link, group = body.links[head], [i for i, other in enumerate(heads) if other == head]
        if len(group) > 1:
            meshes = [mesh.moved(head_from_link[i]) for i in group for mesh in body.links[i].meshes]
            link = replace(link, meshes=by_texture(meshes))
        if head:
            parent_from_link = head_from_link[link.parent] @ link.parent_from_link
            link = replace(link, parent=kept.index(heads[link.parent]), parent_from_link=parent_from_link)
        links.append(link)
    return Body(tuple(links), body.joints)


def without_tool(body: Body) -> Arm:
    """Its tip is its origin, and its length the diagonal of its bounds with the joints mid-range."""
    body = fused(body)
    diagonal = length(np.ptp(body.bounds(body.limits.mean(axis=0)), axis=0))
    return Arm(Body((*body.links, Link(TIP, 0)), body.joints), (), float(diagonal))
