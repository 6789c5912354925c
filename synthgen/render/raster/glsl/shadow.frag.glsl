/* Red: in shadow. Green: how far the caster is from the support. Blue: something stands on the support. */
void main()
{
  out_color = vec4(1.0, v_distance, v_contact, 1.0);
}
