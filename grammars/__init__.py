"""The Lark grammars, installed as `sigma.grammars`."""
