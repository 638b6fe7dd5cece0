"""Writes the API reference from the headers, as a Markdown page for each and an index of names.

usage: python3 scripts/api_reference.py [FOLDER]    (by default build/api)

It fails if a function has no comment.
"""

import re
import sys
from pathlib import Path

from public_headers import ROOT, Header, Paragraph, is_function, name_of, read_headers

SECTION_TITLE = re.compile(r"(.*?) -{4,}")


def page_name(header: Header) -> str:
    return header.name.removeprefix("wick/").removesuffix(".h").replace("/", "_") + ".md"


def names_in(paragraph: Paragraph) -> list[str]:
    return [name for name in map(name_of, paragraph.declarations) if name]


def markdown(text: str, links: dict[str, str]) -> str:
    """Links the names in a comment, and escapes its markup, outside of code."""

    def convert(found: re.Match[str]) -> str:
        word = found[0]
        if word in links:
            return f"[`{word}`]({links[word]})"
        if word.startswith(("`", "    ")):
            return word
        return re.sub(r"[*<\\]|\b_|_\b", r"\\\g<0>", word)

    return re.sub(r"(?:(?<=\n\n)|^)(?:    .*\n?)+|`[^`]*`|\w+(?:\.h\b)?|[*<\\]", convert, text)


def render_page(header: Header, links: dict[str, str]) -> str:
    parts = [f"# `<{header.name}>`", markdown(header.introduction, links)]
    for paragraph in header.paragraphs:
        if title := SECTION_TITLE.fullmatch(paragraph.text):
            parts.append(f"## {title[1]}")
            continue
        if names := names_in(paragraph):
            anchors = "".join(f'<a id="{name}"></a>' for name in names)
            parts.append(f"### {anchors}" + ", ".join(f"`{name}`" for name in names))
        if paragraph.declarations:
            parts.append("\n".join(["```c", *paragraph.declarations, "```"]))
        parts.append(markdown(paragraph.text, links))
    return "\n\n".join(filter(None, parts)) + "\n"


def render_index(headers: list[Header], links: dict[str, str]) -> str:
    parts = ["# The API of wick"]
    for header in headers:
        summary = re.split(r"(?<=\.)\s", header.introduction)[0]
        names = [name for paragraph in header.paragraphs for name in names_in(paragraph)]
        parts += [
            f"## [`<{header.name}>`]({page_name(header)})",
            markdown(summary, links),
            ", ".join(f"[`{name}`]({links[name]})" for name in names),
        ]
    return "\n\n".join(filter(None, parts)) + "\n"


def main() -> None:
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else ROOT / "build/api"
    headers = read_headers()
    links, undocumented = {}, []
    for header in headers:
        links[Path(header.name).name] = page_name(header)
        for paragraph in header.paragraphs:
            links |= {name: f"{page_name(header)}#{name}" for name in names_in(paragraph)}
            if not paragraph.text:
                undocumented += [name_of(d) for d in paragraph.declarations if is_function(d)]

    folder.mkdir(parents=True, exist_ok=True)
    for header in headers:
        (folder / page_name(header)).write_text(render_page(header, links))
    (folder / "index.md").write_text(render_index(headers, links))
    print(f"Wrote {folder / 'index.md'} and {len(headers)} pages")
    if undocumented:
        sys.exit(f"These functions have no comment: {', '.join(undocumented)}")


if __name__ == "__main__":
    main()
