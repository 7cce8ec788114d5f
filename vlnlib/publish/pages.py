"""The book's pages as Sphinx reads them: notebooks and Markdown, side by side in one folder."""

import re
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from html import escape
from pathlib import Path
from urllib.parse import quote, unquote

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_markdown_cell, new_notebook, new_output

from vlnlib.outputs import plain
from vlnlib.publish import playable
from vlnlib.publish.exhibits import Exhibit
from vlnlib.publish.notebooks import kept, tagged
from vlnlib.publish.site import TITLE
from vlnlib.publish.status import Status, code, notice

EXHIBITS = "tables-and-figures"  # the page that lists them
PARTS = {  # of the contents, each by the notebook that opens it
    "01_the_task": "The task",
    "04_l2stop_training": "L2STOP, on streets",
    "06_press_language_models": "PRESS, in rooms",
    "08_case_studies": "The findings",
    "11_your_own_agent": "Going further",
}
WIDE = "---\nhtml_theme.sidebar_secondary.remove: true\n---"  # no list of the page's own headings
INVITATION = "Can you follow these directions? Try, and then watch two trained agents try."
OPENING = """\
That is the task: an agent is given directions in English, and has to follow them through streets or
rooms that it may never have seen. The town is generated, and its two agents are toys, whose walks
show how things work and not which is better.

This book reruns two papers on real data, with small agents and error bars:
[L2STOP](https://arxiv.org/abs/2009.13112) (Xiang, Wang and Wang, 2020), on learning when to stop
in city streets, and [PRESS](https://arxiv.org/abs/1909.02244) (Li et al., 2019), on pretrained
language models and recovering from mistakes in rooms. Each chapter is a Jupyter notebook."""
CODE_OR_LINK = re.compile(  # code comes first, so that nothing in it is taken for a link
    r"(?s:```.*?```)|`[^`\n]*`|!?\[(?P<text>[^\[\]]*)\]\((?!\w+:|#)(?P<to>[^)#\s]+)(?P<at>#[^)\s]*)?\)"
)
ANSWER = re.compile(r"^( *)(<details><summary>.*?</summary>)(.+)</details>", re.MULTILINE)
WIDGET = "application/vnd.jupyter.widget-view+json"
LANGUAGE = {"language_info": {"name": "python", "pygments_lexer": "ipython3"}}
FORMATS = {"csv": "CSV", "tex": "LaTeX", "pdf": "PDF", "png": "PNG"}


@dataclass(frozen=True)
class Chapter:
    page: str  # its name in the book, with no suffix
    status: Status
    notebook: NotebookNode
    exhibits: list[tuple[Exhibit, list[str]]]  # each with its files in the output folder

    @property
    def title(self) -> str:
        return title_of(self.notebook) or plain(self.status.stem)

    @property
    def question(self) -> str:
        """The bold line under its title."""
        found = (re.match(r"# .+\s+\*\*([^*\n]+\?)\*\*", x.source) for x in self.notebook.cells)
        return next((match[1] for match in found if match), "")

    def picture(self, exhibit: Exhibit) -> str:
        return f"_images/{self.page}/{exhibit.name}.png"


def chapter_page(chapter: Chapter, files: Mapping[str, str]) -> bytes:
    """`files` maps the name of each file that a link may lead to, to its path in the book."""
    status, captioned = chapter.status, {id(x.output): (x, own) for x, own in chapter.exhibits}
    cells = [] if title_of(chapter.notebook) else [new_markdown_cell(f"# {chapter.title}")]
    cells += [notice(code(status.warning), True)] if status.warning else []
    for cell in chapter.notebook.cells:
        if cell.cell_type == "markdown":
            text = ANSWER.sub(r"\1\2\n\n\1\3\n\n\1</details>", _with_attachments(cell))
            cells.append(new_markdown_cell(relink(text, files)))
        elif cell.cell_type == "code" and not tagged(cell, "install"):
            plays = any(playable.can_play(kept(x).get("recording")) for x in cell.outputs)
            outputs = [
                _figure(chapter, *captioned[id(x)]) if id(x) in captioned else deepcopy(x)
                for x in cell.outputs
                if not (plays and kept(x).get("still"))  # the texts round a widget's still
            ]
            for data in (output.get("data", {}) for output in outputs):
                data.pop(WIDGET, None)
                if "text/markdown" in data:
                    data["text/markdown"] = relink(data["text/markdown"], files)
            cells.append(NotebookNode(cell, outputs=outputs, metadata={}))
    page = new_notebook(metadata=LANGUAGE)
    page.cells = [NotebookNode(cell, id=f"cell-{k}") for k, cell in enumerate(cells)]
    return str(nbformat.writes(page)).encode()


def index_page(statuses: Sequence[Status], chapters: Sequence[Chapter], manual: list[str]) -> bytes:
    lines = [WIDE, f"# {TITLE}", "", INVITATION, "", playable.front_game(), "", OPENING]
    parts: dict[str, list[str]] = {}
    part = "Chapters"
    for status in statuses:
        part = PARTS.get(status.stem, part)
        if part not in parts:
            lines += ["", f"## {part}", ""]
        chapter = next((x for x in chapters if x.status is status), None)
        parts.setdefault(part, []).extend([chapter.page] if chapter else [])
        link = chapter and f"[{chapter.title}](<{chapter.page}.ipynb>)"
        said = [f"**{status.state}**" * bool(status.state), plain(status.about)]
        about = ". ".join(filter(None, said))
        lines.append(f"- {link or code(status.name)}{': ' * bool(about)}{about}")
        if chapter and chapter.question:
            lines[-1] += f"<br>{chapter.question}"
        if status.problem:
            lines.append(f"    - {code(status.problem)}")
    lines += ["", f"All [tables and figures]({EXHIBITS}.md) are listed with their files.", ""]
    parts.setdefault(part, []).append(EXHIBITS)
    for part, pages in parts.items():
        if pages:
            lines += ["```{toctree}", f":caption: {part}", ":hidden:", "", *pages, "```", ""]
    lines += ["```{toctree}", ":caption: Manual", ":maxdepth: 1", "", *manual, "```", ""]
    return "\n".join(lines).encode()


def exhibits_page(chapters: Sequence[Chapter]) -> bytes:
    lines = ["# Tables and figures"]
    for chapter in (chapter for chapter in chapters if chapter.exhibits):
        lines += ["", f"## {chapter.title}", "", "<ul>"]
        for exhibit, files in chapter.exhibits:
            link = f'<a href="{quote(chapter.page)}.html#{_anchor(exhibit)}">{_name(exhibit)}</a>'
            lines.append(f"<li>{link} {_line(exhibit.caption)} {_downloads(files)}</li>")
        lines.append("</ul>")
    return "\n".join([*lines, ""]).encode()


def relink(markdown: str, files: Mapping[str, str]) -> str:
    """Point links at the book's files. A link to anything else in the project becomes its text."""

    def link(match: re.Match[str]) -> str:
        if not match["to"]:
            return match[0]
        if target := files.get(Path(unquote(match["to"])).name):
            return f"{match[0].partition('](')[0]}](<{target}{match['at'] or ''}>)"
        return match["text"]

    return CODE_OR_LINK.sub(link, markdown)


def title_of(notebook: NotebookNode) -> str:
    prose = (cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    return next((found[1] for text in prose if (found := re.match(r"\s*# (.+)", text))), "")


def _figure(chapter: Chapter, exhibit: Exhibit, files: list[str]) -> NotebookNode:
    """The output with its caption. Markdown is read only between blank lines, not inside HTML."""
    data = exhibit.output.data
    if exhibit.kind == "figure":
        file = quote(chapter.picture(exhibit))
        shown = f'<a href="{file}"><img src="{file}" alt="{_line(exhibit.alt)}"></a>'
        recording = kept(exhibit.output).get("recording")
        if playable.can_play(recording):
            shown = playable.place(recording, shown)
    elif "text/html" in data:
        shown = f'<div class="output text_html">{exhibit.html}</div>'
        shown = shown.replace("](", "&#93;(")  # or `relink` would take a label for a link
    else:
        shown = data.get("text/markdown") or f"<pre>{_line(data.get('text/plain', ''))}</pre>"
    about = f'<span class="provenance">{_line(exhibit.provenance)} {_downloads(files)}</span>'
    caption = f"<figcaption><b>{_name(exhibit)}</b> {_line(exhibit.caption)} {about}</figcaption>"
    parts = [f'<figure class="exhibit" id="{_anchor(exhibit)}">', shown, f"{caption}</figure>"]
    return new_output("display_data", {"text/markdown": "\n\n".join(parts)})


def _name(exhibit: Exhibit) -> str:
    named = exhibit.name != f"{exhibit.kind}-{exhibit.number}"
    return f"{exhibit.kind.title()} {exhibit.number}{f' ({exhibit.name})' * named}."


def _anchor(exhibit: Exhibit) -> str:
    return f"{exhibit.kind}-{exhibit.name.removeprefix(f'{exhibit.kind}-')}"


def _downloads(files: list[str]) -> str:
    """From a disk a browser shows the file instead of saving it, and then does so in a new tab."""
    links = [
        f'<a href="../{quote(x)}" download target="_blank">{FORMATS[x[-3:]]}</a>' for x in files
    ]
    return f"Download: {', '.join(links)}." if links else ""


def _line(text: str) -> str:
    """`text` as one line of HTML, in which `relink` finds no link."""
    return escape(" ".join(text.split())).replace("[", "&#91;")


def _with_attachments(cell: NotebookNode) -> str:
    """A picture that was pasted into a cell is stored beside its text."""
    text = str(cell.source)
    for name, data in cell.get("attachments", {}).items():
        for kind, content in data.items():
            address = f"data:{kind};base64,{''.join(content.split())}"
            text = text.replace(f"attachment:{name}", address)
    return text
