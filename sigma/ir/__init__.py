"""The intermediate representations that lie between the factor graph and the machine's code."""
