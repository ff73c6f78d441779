"""One small network in each format, and the public ones."""

from pathlib import Path

import pytest

DATA = Path(__file__).parents[3] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the public networks in ../shared/data are absent")

ROWS = """  (yes, <5) 0.1, 0.9;
  (yes, 5-12) 0.2, 0.8;
  (yes, 12+) 0.3, 0.7;
  (no, <5) 0.6, 0.4;
  (no, 5-12) 0.75, 0.25;
  (no, 12+) 0.75, 0.25;
"""
WET = [[[0.1, 0.9], [0.2, 0.8], [0.3, 0.7]], [[0.6, 0.4], [0.75, 0.25], [0.75, 0.25]]]

BIF = f"""network garden {{
}}
variable Rain {{
  type discrete [ 2 ] {{ yes, no }};
}}
variable Hours {{
  type discrete [ 3 ] {{ <5, 5-12, 12+ }};
}}
variable Wet {{
  type discrete [ 2 ] {{ TRUE, Asy/Patch }};
}}
probability ( Rain ) {{
  table 0.2, 0.8;
}}
probability ( Hours ) {{
  table 0.5, 0.25, 0.25;
}}
probability ( Wet | Rain, Hours ) {{
{ROWS}}}
"""

XMLBIF = """<?xml version="1.0"?>
<!DOCTYPE BIF [ <!ELEMENT BIF ( NETWORK )*> ]>
<BIF VERSION="0.3"><NETWORK><NAME>garden</NAME>
<VARIABLE TYPE="nature"><NAME>Rain</NAME><OUTCOME>yes</OUTCOME><OUTCOME>no</OUTCOME></VARIABLE>
<VARIABLE><NAME>Hours</NAME><OUTCOME>&lt;5</OUTCOME><OUTCOME>5-12</OUTCOME><OUTCOME>12+</OUTCOME></VARIABLE>
<VARIABLE><NAME>Wet</NAME><OUTCOME>TRUE</OUTCOME><OUTCOME>Asy/Patch</OUTCOME><PROPERTY>x = 1</PROPERTY></VARIABLE>
<DEFINITION><FOR>Rain</FOR><TABLE>0.2 0.8</TABLE></DEFINITION>
<DEFINITION><FOR>Hours</FOR><TABLE>0.5 0.25 0.25</TABLE></DEFINITION>
<DEFINITION><FOR>Wet</FOR><GIVEN>Rain</GIVEN><GIVEN>Hours</GIVEN>
<TABLE>0.1 0.9 0.2 0.8 0.3 0.7 <!-- no rain --> 0.6 0.4 0.75 0.25 0.75 0.25</TABLE></DEFINITION>
</NETWORK></BIF>
"""

UAI = """BAYES
3
2 3 2
3
1 0
1 1
3 0 1 2
2 0.2 0.8
3 0.5 0.25 0.25
12
0.1 0.9 0.2 0.8 0.3 0.7
0.6 0.4 0.75 0.25 0.75 0.25
"""

SAMPLES = {"bif": BIF, "xml": XMLBIF, "uai": UAI}


def saved(folder, name, content):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path
