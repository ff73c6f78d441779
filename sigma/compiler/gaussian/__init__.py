"""Compiling the Gaussian family. `sigma.vm.gaussian.records` describes what is laid out here."""
