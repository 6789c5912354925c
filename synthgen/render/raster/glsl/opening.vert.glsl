/* A panel's interior, among the supersampled parts. */
void main()
{
  place_panel((part.world_from_part * vec4(position * part.scale.xyz, 1.0)).xyz);
}
