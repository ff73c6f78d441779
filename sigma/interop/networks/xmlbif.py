"""XMLBIF 0.3, the XML form of the Bayesian Interchange Format."""

from __future__ import annotations

import math
import re
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from sigma.errors import DataError
from sigma.interop.networks.files import decode
from sigma.interop.networks.network import ROUNDED, Network, sums_to_one

# Editors change a file's encoding and leave its declaration, so only one that names another alphabet is believed.
_OTHER_ALPHABET = re.compile(
    rb"""(?i)<\?xml[^>]*encoding *= *["'](?!utf|(us-)?ascii|iso-8859-1\b|latin-?1|\w+-?1252)"""
)


def read_xmlbif(content: bytes, file: str) -> Network:
    network = Network(file)
    root = _parse(content, network)
    body = root if root.tag == "NETWORK" else _only(network, root, "NETWORK")
    for variable in body.iterfind("VARIABLE"):
        name = _text(_only(network, variable, "NAME"))
        if (kind := variable.get("TYPE", "nature")).lower() != "nature":
            raise network.error(_line(variable), f"{name!r} is a {kind!r} variable; only 'nature' ones can be imported")
        network.declare(name, [_text(outcome) for outcome in variable.iterfind("OUTCOME")], _line(variable))
    for definition in body.iterfind("DEFINITION"):
        _add_table(network, definition)
    network.check_bayesian()
    return network


def _add_table(network: Network, definition: Element) -> None:
    scope = [_text(name) for name in (*definition.iterfind("GIVEN"), _only(network, definition, "FOR"))]
    shape = network.reserve(scope, _line(definition))
    table = _only(network, definition, "TABLE")
    values = network.numbers(_text(table).split(), math.prod(shape), _line(table))
    if not sums_to_one(values.reshape(shape), ROUNDED) and sums_to_one(values.reshape(shape[-1], -1).T, ROUNDED):
        order = f"in XMLBIF the state of {scope[-1]!r} varies fastest"
        raise network.error(_line(table), f"{order}, but in this table it seems to vary slowest; transpose the table")
    network.add_conditional(scope, values.reshape(shape), _line(table))


def _parse(content: bytes, network: Network) -> Element:
    """The tree, with names in upper case and each element's line as an attribute. Entities are refused."""
    builder, parser = TreeBuilder(), expat.ParserCreate()

    def start(tag: str, attributes: dict[str, str]) -> None:
        attributes = {name.upper(): value for name, value in attributes.items()}
        builder.start(tag.upper(), attributes | {"line": str(parser.CurrentLineNumber)})

    def refuse_entity(name: str, *_: object) -> None:
        raise network.error(parser.CurrentLineNumber, f"XML entities are not read; write out the text of {name!r}")

    parser.buffer_text = parser.specified_attributes = True
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: builder.end(tag.upper())
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(content if _OTHER_ALPHABET.match(content) else _undeclared(decode(content, network.file)), True)
    except DataError:
        raise
    except (expat.ExpatError, LookupError, ValueError) as error:  # The last two come from unknown encodings.
        raise network.error(parser.CurrentLineNumber, f"this is not well-formed XML: {error}") from None
    return builder.close()


def _undeclared(text: str) -> str:
    """XML allows nothing before its declaration, not even a blank line."""
    return re.sub(r"\A\s*<\?xml[^>]*>", lambda found: "\n" * found[0].count("\n"), text)


def _only(network: Network, parent: Element, tag: str) -> Element:
    found = parent.findall(tag)
    if len(found) != 1:
        raise network.error(_line(parent), f"XMLBIF needs one <{tag}> in <{parent.tag}>, but this has {len(found)}")
    return found[0]


def _text(element: Element) -> str:
    return "".join(element.itertext()).strip()


def _line(element: Element) -> int:
    return int(element.attrib["line"])
