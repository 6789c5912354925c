"""Lets a jointed object, such as a cabinet, take the robot's place in a scene."""

from dataclasses import replace

import numpy as np

from synthgen.bodies.arm import TIP, Arm
from synthgen.bodies.body import Body, Link
from synthgen.bodies.mesh import merge_by_texture
from synthgen.geometry.transforms import invert, length


def fuse_fixed_links(body: Body) -> Body:
    """Merge the links that are fixed to one another into one, with the name and the frame of the topmost."""
    poses = body.forward(np.zeros(len(body.joints)))
    head_of_link = [body.head(link) for link in range(len(body.links))]
    head_from_link = invert(poses[head_of_link]) @ poses
    heads = sorted(set(head_of_link))

    links = []
    for head in heads:
        link = body.links[head]
        group = body.rigid_group(head)
        if len(group) > 1:
            meshes = [mesh.moved(head_from_link[member]) for member in group for mesh in body.links[member].meshes]
            link = replace(link, meshes=merge_by_texture(meshes))
        if head != 0:
            parent = heads.index(head_of_link[link.parent])
            parent_from_link = head_from_link[link.parent] @ link.parent_from_link
            link = replace(link, parent=parent, parent_from_link=parent_from_link)
        links.append(link)
    return Body(tuple(links), body.joints)


def object_as_arm(body: Body) -> Arm:
    """Return a jointed object as an `Arm` that has no tool.

    Its tip is its origin, and its length is the diagonal of its bounds with the joints mid-range.
    """
    fused = fuse_fixed_links(body)
    diagonal = length(np.ptp(fused.bounds(fused.mid_range), axis=0))
    links = (*fused.links, Link(TIP, parent=0))
    return Arm(body=Body(links, fused.joints), tool_links=(), length=float(diagonal))
