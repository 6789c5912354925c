/* Places a part, and does as much of its shading as its style allows: on a CPU, fragments cost the most. */

vec2 texture_uv(vec3 local)
{
#ifdef MODEL_LOOK
  return uv;
#else
  /* Each face takes the texture from the side that it faces most, so that nothing is smeared. normal.w is that
     side's axis. The offsets, in metres, are arbitrary, and keep the sides from mirroring one another. */
  vec2 metres = local.xy + 0.71;
  metres = normal.w < 1.5 ? local.xz + 0.37 : metres;
  metres = normal.w < 0.5 ? local.yz : metres;
  return vec2(dot(part.uv_matrix.xy, metres), dot(part.uv_matrix.zw, metres)) + part.uv_shift.xy;
#endif
}

void main()
{
  vec3 local = position * part.scale.xyz;
  vec3 point = (part.world_from_part * vec4(local, 1.0)).xyz;
  vec3 world_normal = normalize(mat3(part.world_from_part) * (normal.xyz / part.scale.xyz));
#ifdef PANEL
  place_panel(point);
#else
  gl_Position = view.clip_from_world * vec4(point, 1.0);
#endif

#ifdef SHADE_VERTICES
  float visibility = 1.0;
#  ifdef PART_SHADOWS
  visibility = smooth_lit_share(point, world_normal);
#  endif
#  ifdef REFLECTIVE
  v_color = shade_reflective(tinted(color), point, world_normal, vec2(visibility, 1.0), u_finish.x, u_finish.y);
#  else
  v_color = shade_matt(tinted(color), unshadowed_light(point, world_normal), key_light(point, world_normal), visibility);
#  endif
  v_color = min(v_color, 1.0);
#else
  COPY_UNIFORMS
  v_uv = texture_uv(local);
#  ifdef MODEL_LOOK
  v_color = color;
#  endif
#  ifdef LIGHT_FRAGMENTS
  v_point = point;
  v_normal = world_normal;
  v_unshadowed = unshadowed_light(point, world_normal);
#  else
  v_unshadowed = unshadowed_light(point, world_normal);
  v_key = key_light(point, world_normal);
#    ifdef PART_SHADOWS
  v_shadow_position = lifted_shadow_position(point, world_normal);
#    endif
#  endif
#endif
}
