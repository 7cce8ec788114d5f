"""Sphinx, which turns a folder of notebooks and Markdown into a site that needs no network."""

import io
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.errors import SphinxError
from sphinx.util.docutils import docutils_namespace, patch_docutils

from vlnlib.errors import VLNError
from vlnlib.publish import excerpts, maths, playable

TITLE = "Vision-and-language navigation, rerun on a laptop"
STYLE = Path(__file__).with_name("book.css")
SETTINGS = {
    "project": TITLE,
    "extensions": ["myst_nb", __name__],
    "exclude_patterns": ["_static"],
    "templates_path": [],  # or the theme adds to Sphinx's own default, anew with each build
    "nb_execution_mode": "off",
    "nb_merge_streams": True,
    "nb_render_markdown_format": "myst",
    "myst_enable_extensions": ["dollarmath", "strikethrough"],
    "myst_dmath_allow_digits": False,  # "$5 or $6" is no equation
    "myst_dmath_double_inline": True,
    "myst_heading_anchors": 4,
    "myst_update_mathjax": False,
    "smartquotes": False,  # they would turn --flag into a dash
    "suppress_warnings": ["myst.header", "misc.highlighting_failure"],
    "html_theme": "sphinx_book_theme",
    "html_title": TITLE,
    "html_context": {"default_mode": "auto"},
    "html_math_renderer": "mathml",
    "html_static_path": ["_static"],
    "html_css_files": ["book.css"],
    "html_copy_source": False,
    "html_use_index": False,
    "html_theme_options": {
        "home_page_in_toc": True,
        "navigation_with_keys": False,  # the arrow keys are the game's
        "use_download_button": False,
        "footer_content_items": "",
        "navbar_persistent": [],  # or there is a second search box
    },
}


def build(
    sources: Mapping[str, bytes], labels: Mapping[str, str]
) -> tuple[dict[str, bytes], list[str]]:
    """The site's files by their paths, and Sphinx's warnings.

    `labels` gives the HTML for the strip at the top of a page; that of "index" is the default.
    """
    style = f"{STYLE.read_text(encoding='utf-8')}\n{maths.STYLE}\n{playable.style()}".encode()
    warnings = io.StringIO()
    with TemporaryDirectory() as scratch:
        source, site, trees = (Path(scratch).resolve() / x for x in ("source", "html", "trees"))
        for name, content in {**sources, "_static/book.css": style, "conf.py": _conf()}.items():
            (source / name).parent.mkdir(parents=True, exist_ok=True)
            (source / name).write_bytes(content)
        try:
            with patch_docutils(source), docutils_namespace():
                app = Sphinx(source, source, site, trees, "html", None, None, warnings)
                app.connect("html-page-context", lambda *given: _label(labels, *given))
                app.connect("html-page-context", _add_scripts)
                app.build()
        except SphinxError as error:
            raise VLNError(f"cannot build the book's pages: {error}") from None
        made = {x.relative_to(site).as_posix(): x for x in site.rglob("*") if x.is_file()}
        files = {name: file.read_bytes() for name, file in made.items() if _needed(name)}
    files[f"_static/{excerpts.FILE}"] = excerpts.excerpts(files)
    return files, warnings.getvalue().replace(f"{source}/", "").splitlines()


def setup(app: Sphinx) -> None:
    """Sphinx calls this, since the module is among its extensions."""
    app.add_html_math_renderer("mathml", (_equation, None), (_equation, None))


def _equation(writer: Any, node: nodes.math | nodes.math_block) -> None:
    block = isinstance(node, nodes.math_block)
    drawn = maths.mathml(node.astext(), block)
    writer.body.append(f'<span class="{"equation" if block else "in-line"}">{drawn}</span>')
    raise nodes.SkipNode


def _label(
    labels: Mapping[str, str], _: Sphinx, page: str, __: str, context: Any, *___: Any
) -> None:
    context["theme_announcement"] = labels.get(page, labels["index"])


def _add_scripts(app: Sphinx, page: str, _: str, context: Any, *__: Any) -> None:
    if page == "search":
        app.add_js_file(excerpts.FILE)
    if f"<div {playable.MARK}=" in context.get("body", ""):
        app.add_js_file(None, body=playable.script(), type="module")


def _conf() -> bytes:
    return "".join(f"{name} = {value!r}\n" for name, value in SETTINGS.items()).encode()


def _needed(name: str) -> bool:
    """The theme also brings its translations and aids for debugging its scripts."""
    return not name.startswith((".", "_static/locales/")) and not name.endswith(
        (".map", "macros.html")
    )
