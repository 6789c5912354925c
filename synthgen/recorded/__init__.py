"""What a dataset was rendered from: its spec and its models, loaded again and checked against what it records."""
