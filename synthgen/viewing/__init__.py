"""Pictures and pages that show samples to a person."""
