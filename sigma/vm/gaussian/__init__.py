"""The Gaussian family of messages. Read `forms` first, and then `records`."""
