/* Hides what lies below the support, and leaves the support to be shaded later. */
void main()
{
  out_color = vec4(0.0);
}
