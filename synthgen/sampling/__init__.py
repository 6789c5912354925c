"""From a Spec to scenes and their labels."""
