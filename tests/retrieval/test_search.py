import asyncio
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mendflow.adapters.retrieval import (
    DEFAULT_MODEL,
    FolderStore,
    Search,
    build_collection,
    embeddings,
)
from mendflow.model.base import BadInputError
from mendflow.model.failures import StepError
from mendflow.model.lexical import LexicalIndex

DOCUMENTS = {
    "refunds.md": "# Refunds\nThe shop refunds an order within 30 days.",
    "delivery.md": "# Delivery\nThe courier ships the order from the café in Zürich.",
    "login.md": "# Login\nReset a forgotten password on the account page.",
    "退款.md": "# 退款政策\n购买后七天内可以申请退款。支持iPhone用户。",
    "付款.md": "# 付款方式\n可以用信用卡付款。",
    "hindi.txt": "किताब वापस करें",
}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "docs").mkdir()
    for name, text in DOCUMENTS.items():
        (tmp_path / "docs" / name).write_text(text, encoding="utf-8")
    return tmp_path / "docs"


@pytest.fixture
async def store(tmp_path, folder):
    store = FolderStore(tmp_path / "data" / "collections")
    await store.write("help", build_collection(folder))
    return store


async def sources(search, query, top=4):
    return [passage["source"] for passage in await search.search("help", query, top)]


async def failure(search, name="help"):
    with pytest.raises(StepError) as raised:
        await search.search(name, "refund", 1)
    return raised.value.failure


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("Is the order REFUNDED?", ["refunds.md", "delivery.md"]),
        ("shipping", ["delivery.md"]),
        ("zurich cafe", ["delivery.md"]),
        ("怎么申请退款？", ["退款.md"]),
        ("卡", ["付款.md"]),
        ("ｉｐｈｏｎｅ", ["退款.md"]),
        ("किताब", ["hindi.txt"]),
        ('"password* NOT (text:', ["login.md"]),
        ("what is the weather", []),
        ("from", ["delivery.md"]),
        ("", []),
    ],
)
async def test_passages_that_share_words_are_found_best_first(store, query, expected):
    assert await sources(Search(store), query) == expected


async def test_a_passage_has_text_source_and_score(store):
    [found] = await Search(store).search("help", "order refund", 1)
    assert found.pop("score") > 0
    assert found == {
        "text": "Refunds\n\nThe shop refunds an order within 30 days.",
        "source": "refunds.md",
    }


def test_the_rarer_word_wins_even_among_three_passages():
    index = LexicalIndex(["card card", "card refund", "refund card", "card card"])
    assert [number for number, _ in index.search("card refund", 2)] == [1, 2]


@given(st.lists(st.text(max_size=20), max_size=6), st.text(max_size=20), st.integers(1, 6))
def test_a_smaller_top_is_the_start_of_a_larger_one(texts, query, top):
    index = LexicalIndex(texts)
    everything = index.search(query + " ".join(texts[:2]), 10)
    assert index.search(query + " ".join(texts[:2]), top) == everything[:top]
    assert all(score > 0 for _, score in everything)


async def test_a_collection_is_read_once_for_each_revision(store, folder, monkeypatch):
    reads, read = [], store.read
    monkeypatch.setattr(store, "read", lambda name: reads.append(name) or read(name))
    search = Search(store)
    assert await asyncio.gather(*(sources(search, "voucher") for _ in range(5))) == [[]] * 5
    assert len(reads) == 1

    (folder / "new.txt").write_text("Vouchers never expire.")
    await store.write("help", build_collection(folder))
    assert await sources(search, "voucher") == ["new.txt"]


async def test_an_unknown_collection_says_how_to_make_it(store):
    failed = await failure(Search(store), "faq")
    assert failed.type == "unknown_collection"
    assert "mendflow index faq FOLDER" in failed.message


@pytest.mark.parametrize(
    ("data", "told"), [(b'{"version": 2}', "upgrade mendflow"), (b'{"version": 1, "pa', "damaged")]
)
async def test_a_newer_or_damaged_collection_is_refused(store, data, told):
    await store.write("help", data)
    assert told in (await failure(Search(store))).message


@pytest.mark.parametrize("name", ["../help", "Help", "", "help\n"])
async def test_a_collection_s_name_cannot_be_a_path(store, name):
    with pytest.raises(BadInputError, match="cannot name a collection"):
        await store.write(name, b"{}")


async def test_embeddings_without_the_extra_say_what_to_install(store, folder, monkeypatch):
    monkeypatch.setattr(embeddings, "find_spec", lambda name: None)
    with pytest.raises(BadInputError, match=r"mendflow\[embeddings\]"):
        build_collection(folder, embeddings="some/model")

    built = json.loads(await store.read("help")) | {"vectors": {"model": "some/model", "data": ""}}
    await store.write("help", json.dumps(built).encode())
    assert "mendflow[embeddings]" in (await failure(Search(store))).message


def test_a_folder_without_a_model_is_refused(folder):
    pytest.importorskip("onnxruntime")
    with pytest.raises(BadInputError, match="cannot load the embedding model"):
        build_collection(folder, embeddings=str(folder))


@pytest.mark.shared
async def test_hybrid_search_finds_a_meaning_with_a_hub_model_or_a_folder(store, folder):
    from huggingface_hub import hf_hub_download

    search = Search(store)
    assert await sources(search, "can I get my money back?") == []
    local = Path(hf_hub_download(DEFAULT_MODEL, "tokenizer.json")).parent
    for model in (DEFAULT_MODEL, str(local)):
        await store.write("help", build_collection(folder, embeddings=model))
        assert await sources(search, "can I get my money back?", 1) == ["refunds.md"]
        assert await sources(search, "Zürich", 1) == ["delivery.md"]
        assert await sources(search, " ") == []
