/* Hides what lies behind a panel, and leaves the panel to be shaded later. */
void main()
{
}
