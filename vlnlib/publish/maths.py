"""Equations as MathML, which a browser draws itself, with no script and no network."""

import html

from math_core import LatexError, LatexToMathML

# Brackets and sums grow to fit only in a font made for maths. Each common system has one of these.
STYLE = """math {
  font-family: "Latin Modern Math", "STIX Two Math", "Cambria Math", "Noto Sans Math",
    "DejaVu Math TeX Gyre", math;
}"""


def mathml(latex: str, block: bool = False) -> str:
    """`latex` comes without its dollar signs. If it cannot be read, it is shown as it was typed."""
    try:
        return LatexToMathML().convert_with_local_state(latex, displaystyle=block)
    except LatexError:
        return f'<code class="unread-maths">{html.escape(latex)}</code>'
