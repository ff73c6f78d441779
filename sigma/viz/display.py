"""The factor graph in a notebook or a page."""

from __future__ import annotations

from base64 import b64encode
from dataclasses import dataclass

from sigma.language.model import Model
from sigma.viz.drawing import to_svg, to_text

MOST_NODES = 300  # of predicates and conditionals


@dataclass(frozen=True, repr=False)
class Drawing:
    """A model's factor graph: a picture in a notebook, and text elsewhere."""

    model: Model

    @property
    def address(self) -> str | None:
        """The picture as the `src` of an image, which can run no script; None if it is too large to read."""
        if len(self.model.predicates) + len(self.model.conditionals) > MOST_NODES:
            return None
        return f"data:image/svg+xml;base64,{b64encode(to_svg(self.model).encode()).decode()}"

    def __repr__(self) -> str:
        return to_text(self.model)

    def _repr_html_(self) -> str:
        address = self.address
        picture = f'<img alt="The factor graph" src="{address}">' if address else "The graph is too large to show."
        return f'<div style="max-height:36em; overflow:auto">{picture}</div>'
