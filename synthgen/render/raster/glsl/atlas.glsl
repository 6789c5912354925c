/* Looks up a texture in its atlas of mip levels (see atlas.py). v_atlas is the finest level's side, and one over the
   atlas' width and height. */

/* The coarsest level whose texels are no larger than `reach` steps between fragments. */
int level_for(vec2 uv, float reach)
{
  vec2 dx = dFdx(uv), dy = dFdy(uv);
  float side = v_atlas.x;
  float squared = clamp(max(dot(dx, dx), dot(dy, dy)) * (side * side * reach * reach), 1.0, side * side);
  return (floatBitsToInt(squared) >> 23) - 127 >> 1;
}

vec2 texel_of(vec2 uv, int level)
{
  int whole = int(v_atlas.x), side = whole >> level;
  ivec2 corner = level > 0 ? ivec2(whole + 3, whole - 2 * side + 2 * level - 1) : ivec2(1);
  return fract(uv) * float(side) + vec2(corner);
}

vec3 nearest(vec2 uv, float reach)
{
  return texelFetch(image, ivec2(texel_of(uv, level_for(uv, reach))), 0).rgb;
}

vec3 bilinear(vec2 uv, float reach)
{
  return texture(image, texel_of(uv, level_for(uv, reach)) * v_atlas.yz).rgb;
}
