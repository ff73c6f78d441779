"""From the values that users give to the records that the machine reads."""
