/* Shades one of a pixel's four samples of a part, or with INTERIOR a whole pixel of a panel. */

#ifdef SHADE_VERTICES
void main()
{
  out_color = vec4(v_color, 1.0);
}
#else

/* In steps between fragments. */
float max_texel_size()
{
#  ifdef INTERIOR
  /* Neighbouring pixels change level at different places, which hides the step for half the cost of a blend. The
     levels err on the fine side, which keeps a floor that is seen at a slant sharp. */
  vec2 odd = fract(0.5 * gl_FragCoord.xy);
  return 0.62 + 0.35 * fract(odd.x + 1.5 * odd.y);
#  else
  return 1.25; /* Four samples a pixel hide the step between levels. */
#  endif
}

#  ifdef PART_SHADOWS
/* Whether the key light reaches one corner of a small square around a pixel. The square is turned one way or the other
   from each pixel to the next, which hides the map's texels. */
float is_corner_lit(vec3 texel, vec2 pixel, vec2 corner)
{
  float turn = 1.8 * fract(0.5 * (pixel.x + pixel.y)) - 0.45;
  return is_lit(texel, (0.15 + 0.6 * u_shadow.w) * (corner + turn * vec2(corner.y, -corner.x)));
}

/* Each of a pixel's four samples looks at its own corner. */
float sample_lit_share(vec4 position)
{
  vec2 in_pixels = 0.5 * gl_FragCoord.xy;
  return is_corner_lit(shadow_texel(position), floor(in_pixels), 4.0 * fract(in_pixels) - 2.0);
}

float pixel_lit_share(vec4 position)
{
  vec3 texel = shadow_texel(position);
  vec2 pixel = floor(gl_FragCoord.xy);
  float sum = is_corner_lit(texel, pixel, vec2(-1.0, -1.0)) + is_corner_lit(texel, pixel, vec2(1.0, -1.0));
  sum += is_corner_lit(texel, pixel, vec2(-1.0, 1.0)) + is_corner_lit(texel, pixel, vec2(1.0, 1.0));
  return 0.25 * sum;
}
#  endif

#  ifdef LIGHT_FRAGMENTS
/* The shares of the key light and of all other light that get here. */
vec2 light_visibility(vec3 normal)
{
#    if defined(SUPPORT_SHADOWS)
  return support_visibility(v_point);
#    elif !defined(PART_SHADOWS)
  return vec2(1.0);
#    elif defined(INTERIOR)
  return vec2(pixel_lit_share(lifted_shadow_position(v_point, normal)), 1.0);
#    else
  return vec2(sample_lit_share(lifted_shadow_position(v_point, normal)), 1.0);
#    endif
}

/* Tilts a normal by `slope`, along the directions in which u and v grow. */
vec3 tilt(vec3 normal, vec2 slope)
{
  vec3 point_dx = dFdx(v_point);
  vec3 point_dy = dFdy(v_point);
  vec2 uv_dx = dFdx(v_uv);
  vec2 uv_dy = dFdy(v_uv);
  vec3 along_u = point_dx * uv_dy.y - point_dy * uv_dx.y;
  vec3 along_v = point_dy * uv_dx.x - point_dx * uv_dy.x;
  slope *= sign(uv_dx.x * uv_dy.y - uv_dx.y * uv_dy.x);
  slope *= inversesqrt(vec2(dot(along_u, along_u), dot(along_v, along_v)) + 1e-36);
  return normal + slope.x * along_u + slope.y * along_v;
}

vec3 shade(vec3 color, vec2 texel)
{
  vec2 visibility = light_visibility(v_normal);
#    if defined(SURFACE_MAP)
  vec4 surface = read_atlas(surface_map, texel);
  vec2 lean = surface.xy * (255.0 / 127.0) - 128.0 / 127.0;
  vec3 normal = normalize(tilt(v_normal * sqrt(max(1.0 - dot(lean, lean), 0.05)), lean * u_finish.w));
  return shade_reflective(color, v_point, normal, visibility, u_finish.x * surface.a, u_finish.y * surface.b);
#    else
#      ifdef FLAT
  vec3 normal = v_normal;
#      else
  vec3 normal = normalize(v_normal);
#      endif
#      ifdef REFLECTIVE
  return shade_reflective(color, v_point, normal, visibility, u_finish.x, u_finish.y);
#      elif defined(EVEN_LIGHT)
  return shade_matt(color, v_unshadowed * visibility.y, key_light(v_point, normal), visibility.x);
#      else
  return shade_matt(color, unshadowed_light(v_point, normal) * visibility.y, key_light(v_point, normal), visibility.x);
#      endif
#    endif
}

#  else
vec3 shade(vec3 color, vec2 texel)
{
  float visibility = 1.0;
#    ifdef PART_SHADOWS
  visibility = sample_lit_share(v_shadow_position);
#    endif
  return shade_matt(color, v_unshadowed, v_key, visibility);
}
#  endif

void main()
{
  vec3 color = vec3(1.0);
  vec2 texel = vec2(0.0);
#  ifdef TEXTURED
  texel = atlas_position(v_uv, max_texel_size());
  color = read_atlas(image, texel).rgb;
#  endif
#  ifdef MODEL_LOOK
  color *= v_color;
#  endif
  color = shade(tinted(color), texel);
#  ifdef INTERIOR
  out_color = compose(color, gl_FragCoord.xy * u_size.zw);
#  else
  out_color = vec4(color, 1.0);
#  endif
}
#endif
