/* It never runs, since the vertex shader puts all vertices in one place. */
void main() {}
