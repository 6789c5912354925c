/* The uniform blocks. uniforms.py fills them, member by member in this order.

   Only vertex shaders read them. In a fragment shader llvmpipe gathers every uniform lane by lane, at thirty
   instructions a number, where a flat input costs one. */

struct View {
  mat4 clip_from_world;
  mat4 shadow_from_world; /* to the shadow map's texels in x and y, and its depth in z */
  mat4 camera_from_world;
  mat4 support_from_clip; /* a homography, to homogeneous x and y on the support */
  vec4 camera_position;
  vec4 light_direction[4];
  vec4 light_color[4];
  vec4 ambient;
  vec4 ambient_direction;
  vec4 size; /* of the image */
  /* x: a shadow texel's size in metres. y: one over the map's side. z: texels across a blurred texel.
     w: texels between the lookups on a surface. */
  vec4 shadow;
};

struct Part {
  mat4 world_from_part;
  vec4 scale;      /* w: the id in the mask */
  vec4 uv_matrix;  /* from metres to repeats */
  vec4 uv_shift;
  vec4 gain;       /* colour = gain * texture + offset; w: the fourth root of the highlight's strength */
  vec4 offset;     /* w: the highlight's exponent */
  vec4 bounds_low; /* of the unscaled shape */
  vec4 inverse_extent; /* one over the size of those bounds */
};
