"""The parts that Gaussians take in a cycle."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np

from sigma import vm
from sigma.compiler import gaussian
from sigma.compiler.families import Family
from sigma.compiler.gaussian.stores import GaussianStore
from sigma.compiler.storage.space import Space
from sigma.compiler.storage.stores import OpenRows, RowStore, SignalStore, address_of
from sigma.ir.linear import Linear
from sigma.language.model import Conversion, Stratum
from sigma.piecewise import Reals, gauss_legendre
from sigma.piecewise.gaussian import POINTS_IN_PIECE, most_points, spans_of
from sigma.vm.continuous import grids
from sigma.vm.gaussian import learning, mixtures
from sigma.vm.gaussian.forms import work_size

if TYPE_CHECKING:
    from sigma.compiler.inference.instances import Instances


class Gaussians(Family):
    """`spare` is a network with no nodes, whose memory serves for storing and converting."""

    def __init__(self, space: Space) -> None:
        super().__init__(space)
        self.stores = {name: store for name, store in space.stores.items() if isinstance(store, GaussianStore)}
        self.networks = {
            stratum: gaussian.GaussianNetwork(space, stores)
            for stratum in space.model.strata
            if (stores := [self.stores[name] for name in stratum.predicates if name in self.stores])
        }
        self.spare = gaussian.GaussianNetwork(space, []).address if self.stores else 0

    @contextmanager
    def around(self, stratum: Stratum, rows: Sequence[OpenRows], linking: Sequence[Instances]) -> Iterator[None]:
        network, first = self.networks.get(stratum), self.space.stores[stratum.predicates[0]]
        if isinstance(first, OpenRows) and first.predicate.conversion and not first.reals:
            self._convert(first, first.predicate.conversion)
        if network:
            network.weigh()
        yield
        if network:
            for joint in (store for store in rows if store.predicate.hidden):
                with self.asm.block():
                    joint.ensure_all()
            network.believe()

    def _convert(self, hidden: OpenRows, conversion: Conversion) -> None:
        asm, source = self.asm, self.stores[conversion.source]
        nodes, weights = gauss_legendre(POINTS_IN_PIECE)
        assert hidden.actions
        signals = [
            s.content if isinstance(s := self.space.stores.get(n), SignalStore) else 0 for n in conversion.signals
        ]
        words = [hidden.actions.address, source.width, source.room * any(signals)]
        words += [asm.integers(*signals) if conversion.standardised else 0]
        words += [asm.array(np.concatenate([nodes + 1, weights]) / 2), 0, len(conversion.arguments)]
        words += [*conversion.arguments, 0][:2]
        for region, cuts, signal in zip(conversion.regions, conversion.cuts, signals, strict=False):
            spans = np.array(spans_of(region), float)
            words += [asm.array(spans), len(spans), asm.array(np.array([*cuts, math.inf])), len(cuts)]
            words += [signal, asm.cells(2 * most_points(len(spans) - 1 + len(cuts)))]
        reading = asm.integers(*words, *[0] * vm.gaussian.quadrature.AXIS_FIELDS)
        asm.attribute(hidden.predicate)
        asm.do(vm.gaussian.building.begin, self.spare)
        with asm.block():
            row = source.each_row()
            asm.do(vm.gaussian.quadrature.convert, self.spare, reading, source.mixture(row), row)

    def before_actions(self, store: RowStore) -> None:
        if store.reals and store.predicate.conversion:
            self._tabulate(store, store.predicate.conversion)

    def _tabulate(self, hidden: RowStore, conversion: Conversion) -> None:
        """Make the grids of a hidden density, and write on them what actions would."""
        asm, source, (position,) = self.asm, self.stores[conversion.source], hidden.reals
        domain = hidden.domains[position]
        assert isinstance(domain, Reals)
        work = asm.integers(*conversion.arguments, *[0] * work_size(source.width))
        asm.attribute(hidden.predicate)
        with asm.block():
            row = source.each_row()
            grid, mixture = hidden.live(position, row), (source.mixture(row), source.width, work)
            asm.do(grids.begin, grid, hidden.extents.blank(domain.low, domain.high), Linear())
            asm.set(grid + grids.CURVED, grids.UNSQUEEZED)
            tabulate = (
                vm.gaussian.quadrature.tabulate_standard
                if conversion.standardised
                else vm.gaussian.quadrature.tabulate_mixture
            )
            asm.do(tabulate, address_of(hidden.actions), row, grid, *mixture)

    def decide(self) -> None:
        for twin in (store for store in self.stores.values() if store.predicate.twin_of):
            self.asm.attribute(twin.predicate)
            with self.asm.block():
                self.asm.do(mixtures.store, self.spare, twin.at(twin.each_row()), twin.room)

    def learn(self) -> None:
        if not self.space.shape.fitting:
            self.refit()

    def refit(self) -> None:
        for function in self.space.normals.values():
            if function.learner:
                self.asm.attribute(function.function)
                self.asm.do(learning.learn, function.learner, int(self.space.shape.fitting))
