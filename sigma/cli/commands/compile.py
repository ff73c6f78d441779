"""`sigma compile`."""

from sigma import cache
from sigma.cli.terminal import say
from sigma.errors import SigmaError


def command() -> None:
    """Compile the kernels and the grammars into the installation, so that it can be made read-only."""
    from sigma.interop.networks.bif import bif_parser
    from sigma.language.parsing.parser import model_parser
    from sigma.vm.bdeu import score_families
    from sigma.vm.entry import entry
    from sigma.vm.factorise import number_cells
    from sigma.vm.labels import look_up_labels
    from sigma.vm.native.loading import loaded
    from sigma.vm.spans import copy_spans, find_edges, pick_records

    for make in (model_parser, bif_parser, entry):
        make()
    for function in (number_cells, look_up_labels, copy_spans, find_edges, pick_records, score_families):
        loaded(function)
    try:
        cache.install()
    except OSError as error:
        raise SigmaError(f"cannot write in {cache.INSTALLED}: {error.strerror}") from None
    say(f"The kernels are in {cache.INSTALLED}")
