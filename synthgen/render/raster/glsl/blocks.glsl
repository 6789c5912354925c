/* The uniform blocks. uniforms.py fills them, member by member in this order.

   Only vertex shaders read them. In a fragment shader llvmpipe loads every uniform anew for every few pixels, while a
   flat input is next to free. So code that may run in either stage calls a member `u_NAME`, and shaders.py makes that
   the uniform in one stage and a flat copy of it in the other. */

struct View {
  mat4 clip_from_world;
  /* The rows of the matrix from the world to the shadow map: texels in x and y, and its depth in z. */
  vec4 shadow_x;
  vec4 shadow_y;
  vec4 shadow_z;
  vec4 shadow_w;
  /* x: a shadow texel's size in metres. y: one over the map's side. z: texels across a blurred texel.
     w: texels between the lookups on a surface. */
  vec4 shadow;
  /* x: one over the depth in the shadow map at which a caster's shadow is fully soft. y: one over the height of contact. */
  vec4 caster;
  vec4 camera_position;
  vec4 focus;              /* where the lights have their stated direction and colour */
  vec4 light_direction[4]; /* w: the distance from the focus */
  vec4 light_color[4];     /* w: the angular diameter */
  vec4 ambient;            /* w: the cosine of the panorama's heading */
  vec4 ambient_direction;  /* w: its sine */
  vec4 size;               /* xy: of the image. zw: one over that. */
  /* x and y: the focal lengths in pixels. z: the reach of contact shading in metres. w: its strength. */
  vec4 contact;
  /* One over the depth is x + y * the depth buffer's value. */
  vec4 depth_buffer;
  /* On the support's plane, it is the product of xyz with a pixel's x, y and 1. */
  vec4 support_plane;
};

struct Part {
  mat4 world_from_part;
  mat4 shadow_clip_from_shape;
  vec4 height;    /* its product with a vertex is that vertex's height above the support */
  vec4 scale;     /* w: the share by which the part counts as farther away in the depth test */
  vec4 uv_matrix; /* from metres to repeats */
  vec4 uv_shift;
  vec4 gain;      /* colour = gain * texture + offset; w: the fourth root of the highlight's strength */
  vec4 offset;    /* w: the highlight's exponent */
};
