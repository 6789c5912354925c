"""Pictures and pages that show samples to a person."""

PREVIEW_PICTURE = "sheet.png"  # The default name of a contact sheet. It is here so that `--help` imports nothing slow.
