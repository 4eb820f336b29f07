"""Favours that read and write documents. Each imports its parser only when it is asked."""

import io
from base64 import b64decode, b64encode
from typing import Any

Element = list[Any]
"""[tag, attributes, children], where a child is text or an element."""


def select(page: str, selector: str, skipped: str) -> list[dict[str, Any]]:
    from bs4 import BeautifulSoup
    from bs4.element import NavigableString, Tag

    page = page.replace("\r\n", "\n")
    soup = BeautifulSoup(
        page,
        "html.parser",
        multi_valued_attributes=None,
        preserve_whitespace_tags={BeautifulSoup.ROOT_TAG_NAME},
    )
    if soup.body:
        # To a browser, what follows the end of the body is still in it.
        soup.body.extend(list(soup.body.next_siblings))
    # A browser would have added these around a fragment.
    found = soup.select(selector) or ([soup] if selector in ("html", "body") else [])
    left_out = {id(tag) for tag in soup.select(skipped)} if skipped else set()

    def element(tag: Tag) -> Element:
        children = [
            element(child) if isinstance(child, Tag) else str(child)
            for child in tag.children
            if type(child) is NavigableString or tag.name in ("script", "style")
            or (isinstance(child, Tag) and id(child) not in left_out)
        ]  # fmt: skip
        return [tag.name, tag.attrs, children]

    return [
        {"html": tag.decode_contents(formatter=_as_browsers_do()), "element": element(tag)}
        for tag in found
    ]


def _as_browsers_do() -> Any:
    from bs4.dammit import EntitySubstitution
    from bs4.formatter import HTMLFormatter

    class InSourceOrder(HTMLFormatter):
        def attributes(self, tag: Any) -> Any:
            return tag.attrs.items()

    return InSourceOrder(EntitySubstitution.substitute_xml, void_element_close_prefix="")


def html_to_markdown(page: str, bullet: str) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    soup = BeautifulSoup(page, "html.parser")
    for tag in soup.select("head"):
        tag.decompose()
    converter = MarkdownConverter(heading_style="atx", bullets=bullet, wrap=True, wrap_width=None)
    return str(converter.convert_soup(soup))


def markdown_to_html(text: str, options: dict[str, Any]) -> str:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"breaks": bool(options.get("simpleLineBreaks"))})
    rules = {"table": options.get("tables"), "strikethrough": options.get("strikethrough")}
    return str(parser.enable([rule for rule, is_on in rules.items() if is_on]).render(text))


def xml(text: str) -> Element:
    from xml.parsers.expat import ParserCreate

    open_elements: list[Element] = [["", {}, []]]

    def start(tag: str, attributes: dict[str, str]) -> None:
        open_elements[-1][2].append(element := [tag, attributes, []])
        open_elements.append(element)

    parser = ParserCreate()
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda tag: open_elements.pop()
    parser.CharacterDataHandler = lambda data: open_elements[-1][2].append(data)
    parser.Parse(text, True)
    return list(open_elements[0][2][0])


def csv(text: str, delimiter: str) -> list[list[str]]:
    from csv import reader

    return list(reader(io.StringIO(text, newline=""), delimiter=delimiter))


def jmespath(query: str, data: Any) -> Any:
    from jmespath import search

    return search(query, data)


def gzip(data: str) -> str:
    from gzip import compress

    return b64encode(compress(b64decode(data), mtime=0)).decode()


def zip_up(files: list[list[str]]) -> str:
    from zipfile import ZIP_DEFLATED, ZipFile

    with ZipFile(packed := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, data in files:
            archive.writestr(name, b64decode(data))
    return b64encode(packed.getvalue()).decode()


def unpack(name: str, data: str) -> list[list[str]]:
    """The names and contents of the files in a zip or a gzip."""
    from gzip import decompress
    from zipfile import ZipFile, is_zipfile

    if not is_zipfile(packed := io.BytesIO(b64decode(data))):
        return [[name.removesuffix(".gz"), b64encode(decompress(packed.getvalue())).decode()]]
    with ZipFile(packed) as archive:
        names = [one for one in archive.namelist() if not one.endswith("/")]
        return [[one, b64encode(archive.read(one)).decode()] for one in names]
