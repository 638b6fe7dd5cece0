"""Reads the declarations of include/wick, with their comments."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INCLUDE = ROOT / "include"
COMMENT = re.compile(r"/\*.*?\*/", re.S)

# A comment, a directive with its continuation lines, or a declaration up to its last semicolon.
ITEM = re.compile(
    r"""/\*(?P<comment>.*?)\*/
      | (?P<code>\#(?:\\\n|[^\n])* | \w(?:[^;{]|\{.*?\n\}|\{[^\n}]*\})*;(?:[ ]*/\*.*?\*/)?)""",
    re.S | re.X,
)


@dataclass
class Paragraph:
    """A comment, and the declarations that follow it with no blank line. Either may be empty."""

    text: str
    declarations: list[str]


@dataclass
class Header:
    name: str  # as a program includes it
    introduction: str
    paragraphs: list[Paragraph]


def comment_text(comment: str) -> str:
    return re.sub(r"^ \*(?: |$)", "", comment.strip(" "), flags=re.M).strip()


def read_paragraphs(source: str) -> list[Paragraph]:
    paragraphs: list[Paragraph] = []
    end = 0
    for item in ITEM.finditer(source):
        if item["comment"] or not paragraphs or "\n\n" in source[end : item.start()]:
            paragraphs.append(Paragraph(comment_text(item["comment"] or ""), []))
        if item["code"]:
            paragraphs[-1].declarations.append(item["code"])
        end = item.end()
    return paragraphs


def read_header(path: Path) -> Header:
    source = path.read_text()
    introduction, _, rest = source.removeprefix("/*").partition("*/")
    inside = re.search(r"^WK_BEGIN_API$(.*)^WK_END_API$\s*(?:/\*(.*?)\*/)?", rest, re.S | re.M)
    paragraphs = read_paragraphs(inside[1]) if inside else []
    if inside and inside[2]:
        paragraphs += [Paragraph("Macros ----", []), Paragraph(comment_text(inside[2]), [])]
    return Header(str(path.relative_to(INCLUDE)), comment_text(introduction), paragraphs)


def read_headers() -> list[Header]:
    return [read_header(path) for path in sorted(INCLUDE.rglob("*.h"))]


def bare(declaration: str) -> str:
    """The declaration on one line, without comments, attributes or the last semicolon."""
    declaration = re.sub(r"\sWK_PRINTF_LIKE\(.*?\)", "", declaration)
    return " ".join(COMMENT.sub("", declaration).split()).removesuffix(";")


def name_of(declaration: str) -> str:
    """What the declaration defines, or "" for an enum with no name."""
    text = re.sub(r"\{.*\}", "", bare(declaration))
    for pattern in (r"^#define (\w+)", r"^[^(]*\(\*(\w+)\)", r"(\w+)\(", r" (\w+)$"):
        if found := re.search(pattern, text):
            return found[1]
    return ""


def is_function(declaration: str) -> bool:
    return not declaration.startswith(("typedef", "enum", "struct", "#")) or bool(
        re.fullmatch(r"struct \w+ \*\w+\(.*\)", bare(declaration))
    )
