/* Red: in shadow. Green: how far the caster is from the support. Blue: something stands on the support. */
void main()
{
  float distance = v_height / view.light_direction[0].z;
  out_color = vec4(1.0, distance / FULLY_SOFT, float(v_height < CONTACT), 1.0);
}
