"""Summary-product messages, and the decisions that are made from beliefs."""
