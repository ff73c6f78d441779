"""The bundled models, installed as `sigma.models`."""
