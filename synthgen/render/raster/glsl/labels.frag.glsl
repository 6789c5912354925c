/* Writes the geometry buffers. gl_FragCoord.w is the inverse depth. */
void main()
{
  out_label = vec2(id, gl_FragCoord.w);
#ifdef NORMALS
  out_normals = vec4(v_normal, 0.0);
#endif
#ifdef COORDS
  out_coords = vec4(v_coords, 0.0);
#endif
}
