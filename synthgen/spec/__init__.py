"""YAML presets, validated into a frozen Spec."""
