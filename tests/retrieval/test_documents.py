import json
import os
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mendflow.formats.documents import read_folder
from mendflow.formats.documents.blocks import Block
from mendflow.formats.documents.passages import PASSAGE_CHARACTERS, split_passages
from mendflow.model.base import BadInputError

MARKDOWN = (
    "# Shop\n\n## Refunds\nWithin 30 days.\n\nKeep the receipt.\n\n## Delivery\nIt is free.\n"
)
PASSAGES = [
    "Shop > Refunds\n\nWithin 30 days.\n\nKeep the receipt.",
    "Shop > Delivery\n\nIt is free.",
]


def texts(folder, name=None, content=None):
    if name:
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [passage.text for passage in read_folder(folder, lambda line: None)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("shop.md", MARKDOWN),
        ("SHOP.MD", "\ufeff\n\n" + MARKDOWN.replace("\n", "  \r\n")),
        ("shop.md", MARKDOWN.replace("# Shop", "Shop\n====").replace("Refunds", "Refunds ##")),
        (
            "shop.rst",
            "####\nShop\n####\n\nRefunds\n=======\nWithin 30 days.\n\nKeep the receipt.\n\n"
            "Delivery\n========\n\nIt is free.",
        ),
        (
            "shop.html",
            "<title>Shop</title><style>p {}</style><nav>Home</nav><h1>Shop</h1><h2>Refunds</h2>"
            "<p>Within\n <b>30</b>&#32;days.<p>Keep the receipt.<script>x()</script>"
            "<h2>Delivery</h2>It is free.",
        ),
    ],
)
def test_a_passage_is_a_section_under_its_headings(tmp_path, name, content):
    assert texts(tmp_path, name, content) == PASSAGES


def test_a_comment_in_a_code_block_is_no_heading(tmp_path):
    code = "```sh\n# install\n\nmake\n```"
    assert texts(tmp_path, "a.md", f"# Setup\n{code}\n") == [f"Setup\n\n{code}"]


def test_a_word_document_is_read_with_its_headings(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.docx", "w") as archive:
        archive.writestr(
            "word/document.xml",
            '<w:document xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main">'
            '<w:body><w:p><w:pPr><w:pStyle w:val="Heading1"/></w:pPr><w:r><w:t>Refunds</w:t></w:r>'
            "</w:p><w:p><w:r><w:t>With</w:t></w:r><w:r><w:t>in</w:t><w:tab/><w:t>30 days.</w:t>"
            "</w:r></w:p></w:body></w:document>",
        )
    assert texts(tmp_path) == ["Refunds\n\nWithin 30 days."]


def test_a_pdf_s_text_is_read(tmp_path):
    drawing = b"BT /F1 12 Tf 10 10 Td (Within 30 days.) Tj ET"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 50]/Contents 4 0 R"
        b"/Resources<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>",
        b"<</Length %d>>\nstream\n%s\nendstream" % (len(drawing), drawing),
    ]
    body, table = b"%PDF-1.4\n", b"xref\n0 5\n0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(body)
        body += b"%d 0 obj\n%s\nendobj\n" % (number, content)
    trailer = b"trailer\n<</Size 5/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF" % len(body)
    assert texts(tmp_path, "a.pdf", body + table + trailer) == ["Within 30 days."]


@pytest.mark.parametrize("title", ["", "Prices;\n"])
def test_every_passage_of_a_table_has_its_header_and_whole_rows(tmp_path, title):
    rows = [f"item {number};{number},50" for number in range(300)]
    found = texts(tmp_path, "a.csv", title + "name;price\n;\n" + "\n".join(rows))
    assert len(found) > 1
    assert {text.partition("\n\n")[0] for text in found} == {title + "name;price"}
    assert [row for text in found for row in text.partition("\n\n")[2].split("\n")] == rows


def test_escapes_in_json_are_read_as_their_characters(tmp_path):
    value = {"退款": "café 😀", "path": "C:\\u1234"}
    assert texts(tmp_path, "a.json", json.dumps(value)) == [json.dumps(value, ensure_ascii=False)]


def test_each_file_that_is_left_out_is_named_with_the_reason(tmp_path):
    folder = tmp_path / "docs"
    files = {
        "faq/good.txt": b"fine",
        ".env": b"KEY=1",
        ".git/config": b"x",
        "logo.png": b"\x89PNG",
        "blob": b"a\0b",
        "old.txt": "café".encode("cp1252"),
        "wide.txt": "café".encode("utf-16"),
        "empty.md": b" \n",
        "torn.pdf": b"%PDF-1.4",
        "torn.docx": b"PK",
        "../outside.txt": b"private",
    }
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    (folder / "link.txt").symlink_to(tmp_path / "outside.txt")
    (folder / "again").symlink_to(folder)
    os.mkfifo(folder / "pipe")
    lines = []

    assert read_folder(folder, lines.append) == [("fine", "faq/good.txt")]
    reasons = dict(line.removeprefix("skipped ").split(": ", 1) for line in lines[:-1])
    expected = {
        ".env": "hidden",
        ".git": "hidden",
        "logo.png": "not a type",
        "blob": "binary",
        "old.txt": "UTF-8",
        "wide.txt": "UTF-8",
        "empty.md": "no text",
        "torn.pdf": "damaged",
        "torn.docx": "Word",
        "link.txt": "leaves the folder",
        "again": "link to a folder",
        "pipe": "not an ordinary file",
    }
    assert reasons.keys() == expected.keys()
    assert all(word in reasons[name] for name, word in expected.items())


def test_a_missing_empty_or_oversized_folder_is_refused(tmp_path, monkeypatch):
    with pytest.raises(BadInputError, match="no such folder"):
        texts(tmp_path / "absent")
    with pytest.raises(BadInputError, match="no document with text"):
        texts(tmp_path)
    monkeypatch.setattr("mendflow.formats.documents.folder.FOLDER_CHARACTERS", 5)
    with pytest.raises(BadInputError, match="at most 5 characters"):
        texts(tmp_path, "a.txt", "too long")


def test_a_long_paragraph_is_cut_between_sentences():
    passages = list(split_passages([Block("One sentence of a few words. " * 100)]))
    assert len(passages) == 3
    assert all(text.startswith("One") and text.endswith(".") for text in passages)


@given(st.lists(st.tuples(st.text("ab .\n。", max_size=8), st.integers(1, 400)), max_size=6))
def test_passages_are_bounded_and_lose_no_text(repeated):
    paragraphs = [text * times for text, times in repeated]
    passages = list(split_passages(map(Block, paragraphs)))
    assert all(0 < len(text) <= PASSAGE_CHARACTERS for text in passages)
    assert "".join("".join(passages).split()) == "".join("".join(paragraphs).split())
