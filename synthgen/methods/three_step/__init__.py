"""The method of Loing, Marlet and Aubry: a coarse estimate, the tool in the image, and a fine estimate."""
