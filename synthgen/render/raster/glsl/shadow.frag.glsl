/* Red: in shadow. Blue: something stands on the support.
   Green and alpha: the high and the low byte of the caster's nearness to the light, which is 1 less its depth. */
void main()
{
#ifdef CONTACT
  out_color = vec4(0.0, 0.0, 1.0, 0.0);
#else
  float steps = 255.0 - 255.0 * gl_FragCoord.z;
  out_color = vec4(1.0, floor(steps) / 255.0, 0.0, fract(steps));
#endif
}
