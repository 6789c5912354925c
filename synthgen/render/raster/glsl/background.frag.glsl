/* Finishes the pixels that no panel has. A photograph is stretched over the viewport. */
void main()
{
#ifdef PHOTOGRAPH
  out_color = compose(textureLod(image, v_uv, 0.0).rgb, v_uv);
#else
  out_color = compose(vec3(0.0), v_uv);
#endif
}
