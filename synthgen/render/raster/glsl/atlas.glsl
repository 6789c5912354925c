/* Looks up a texture in its atlas of mip levels (see atlas.py). v_atlas is the finest level's width and height, and
   one over the atlas'. */

/* The coarsest level whose texels are no larger than `reach` steps between fragments. */
int level_for(vec2 uv, float reach)
{
  vec2 dx = dFdx(uv) * v_atlas.xy, dy = dFdy(uv) * v_atlas.xy;
  float side = min(v_atlas.x, v_atlas.y);
  float squared = clamp(max(dot(dx, dx), dot(dy, dy)) * (reach * reach), 1.0, side * side);
  return (floatBitsToInt(squared) >> 23) - 127 >> 1;
}

vec2 texel_of(vec2 uv, int level)
{
  ivec2 whole = ivec2(v_atlas.xy), size = whole >> level;
  ivec2 corner = level > 0 ? ivec2(whole.x + 3, whole.y - 2 * size.y + 2 * level - 1) : ivec2(1);
  return fract(uv) * vec2(size) + vec2(corner);
}

vec3 nearest(vec2 uv, float reach)
{
  return texelFetch(image, ivec2(texel_of(uv, level_for(uv, reach))), 0).rgb;
}

vec3 bilinear(vec2 uv, float reach)
{
  return texture(image, texel_of(uv, level_for(uv, reach)) * v_atlas.zw).rgb;
}
