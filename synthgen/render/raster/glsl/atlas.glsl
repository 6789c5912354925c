/* Finds texels in an atlas of mip levels (see atlas.py). u_atlas is the finest level's width and height, and one over
   those of the whole atlas. */

/* The coarsest level whose texels are no larger than `max_texel_size` steps between fragments. */
int mip_level(vec2 uv, float max_texel_size)
{
  vec2 dx = dFdx(uv) * u_atlas.xy;
  vec2 dy = dFdy(uv) * u_atlas.xy;
  float side = min(u_atlas.x, u_atlas.y);
  float squared = clamp(max(dot(dx, dx), dot(dy, dy)) * (max_texel_size * max_texel_size), 1.0, side * side);
  /* A float's exponent is its base-2 logarithm, rounded down. Halving that takes the square root. */
  int exponent = (floatBitsToInt(squared) >> 23) - 127;
  return exponent >> 1;
}

/* Where that level holds `uv`, in texels of the atlas. */
vec2 atlas_position(vec2 uv, float max_texel_size)
{
  int level = mip_level(uv, max_texel_size);
  ivec2 finest = ivec2(u_atlas.xy);
  ivec2 size = finest >> level;
  ivec2 corner = level > 0 ? ivec2(finest.x + 3, finest.y - 2 * size.y + 2 * level - 1) : ivec2(1);
  return fract(uv) * vec2(size) + vec2(corner);
}

/* llvmpipe reads an image in little more than half the time of a sampler's texelFetch. */
#ifdef BILINEAR
#  define read_atlas(name, position) texture(name, (position) * u_atlas.zw)
#else
#  define read_atlas(name, position) imageLoad(name, ivec2(position))
#endif
