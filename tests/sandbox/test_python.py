import asyncio
import json

import pytest

pytestmark = pytest.mark.asyncio(loop_scope="module")

ORDINARY = [
    ("json", "json.loads(json.dumps({'é': [1.5, None]}, indent=2))"),
    ("re", r"re.findall(r'(?<=#)\w+', '#你好 #b')"),
    ("datetime", "datetime.datetime.strptime('3 May 2024', '%d %B %Y').strftime('%A %j')"),
    ("datetime", "datetime.datetime.now(datetime.UTC).year > 2000"),
    (
        "datetime, zoneinfo",
        "[datetime.datetime(2024, m, 1, tzinfo=zoneinfo.ZoneInfo('Europe/Paris')).isoformat()"
        " for m in (1, 7)]",
    ),
    ("zoneinfo", "'Asia/Tokyo' in zoneinfo.available_timezones()"),
    ("math, cmath, statistics", "[math.gamma(2.5), abs(cmath.sqrt(-4)), statistics.stdev([1, 4])]"),
    ("urllib.parse", "urllib.parse.parse_qs(urllib.parse.urlencode({'q': 'a b&é'}))"),
    ("hashlib", "[hashlib.new(n, b'a').hexdigest() for n in ('md5', 'sha3_256', 'blake2b')]"),
    ("hmac, base64", "base64.b64encode(hmac.digest(b'k', b'm', 'sha256')).decode()"),
    ("uuid, secrets", "[uuid.uuid4().version, len(secrets.token_hex(8))]"),
    ("random, string", "random.Random(7).sample(string.ascii_letters, 5)"),
    ("collections, itertools", "collections.Counter(itertools.chain('ab', 'b')).most_common()"),
    ("decimal, fractions", "[str(decimal.Decimal(1) / 7), str(fractions.Fraction('0.75'))]"),
    ("csv, io", "list(csv.DictReader(io.StringIO('a,b\\n1,\"x,y\"')))"),
    ("unicodedata", "unicodedata.normalize('NFKD', 'ﬁ\\N{DEGREE SIGN}')"),
    ("codecs", "[list('你'.encode(e, 'replace')) for e in ('gbk', 'utf-16', 'cp1252', 'big5')]"),
    ("gzip", "gzip.decompress(gzip.compress(b'abc')).decode()"),
    ("xml.etree.ElementTree as tree", "tree.fromstring('<a><b c=\"1\"/></a>')[0].attrib"),
    ("email.utils", "email.utils.parseaddr('Desk <desk@example.com>')"),
    (
        "difflib, ipaddress",
        "[difflib.get_close_matches('ab', ['abc']), int(ipaddress.ip_address('::2'))]",
    ),
    ("tomllib, html.parser", "tomllib.loads('a = 1')"),
    ("sqlite3", "sqlite3.connect(':memory:').execute('select 1 + 1').fetchall()"),
    ("asyncio", "asyncio.run(asyncio.sleep(0.001, 'woke'))"),
    ("math", "[2**100, 0.1 + 0.2, round(2.5), -7 // 2, {1: (2, 3)}]"),
]


@pytest.mark.parametrize(("modules", "expression"), ORDINARY)
async def test_ordinary_code_gives_what_cpython_gives(steps, modules, expression):
    source = f"import {modules}\ndef main():\n    return {expression}"
    here = {}
    exec(source, here)
    expected = json.loads(json.dumps(await asyncio.to_thread(here["main"])))
    assert await steps.value("python", source) == expected


async def test_classes_generators_and_async_work_together(steps):
    source = """
from __future__ import annotations
import asyncio, dataclasses

@dataclasses.dataclass
class Line:
    price: int

def lines(prices):
    yield from map(Line, prices)

async def doubled(line):
    await asyncio.sleep(0.001)
    return dataclasses.asdict(Line(line.price * 2))

async def main(prices):
    return await asyncio.gather(*map(doubled, lines(prices)))

if __name__ == "__main__":
    raise SystemExit
"""
    assert await steps.value("python", source, prices=[1, 2]) == [{"price": 2}, {"price": 4}]


async def test_printing_disturbs_nothing(steps, capfd):
    source = """
import logging, sys, warnings
def main():
    print("你好" * 100_000, flush=True)
    print("x", file=sys.stderr)
    logging.warning("x")
    warnings.warn("x")
    return 1
"""
    assert await steps.value("python", source) == 1
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("source", "exception", "line", "words"),
    [
        ("def f():\n    return {}['total']\ndef main():\n    f()", "KeyError", 2, "'total'"),
        ("import json\ndef main():\n    json.loads('{')", "JSONDecodeError", 3, "Expecting"),
        ("def main():\n    return 1 +", "SyntaxError", 2, "invalid syntax"),
        ("import sys\ndef main():\n    sys.exit(3)", "SystemExit", 3, "3"),
        ("def main():\n    main()", "RecursionError", 2, "recursion"),
        ("import pydantic", "ModuleNotFoundError", 1, "only the standard library"),
        ("import zoneinfo\nzoneinfo.ZoneInfo('Mars/Gale')", "ZoneInfoNotFoundError", 2, "Mars"),
        ("x = 1", "NameError", None, "must define a function `main`"),
        ("def main(order): ...", "TypeError", None, "'order'"),
        ("def main(): return {1}", "TypeError", None, "not JSON"),
        ("def main(): return [float('nan')]", "ValueError", None, "not JSON"),
    ],
)
async def test_a_failure_names_the_exception_and_its_line(steps, source, exception, line, words):
    failure = await steps.failure("python", source)
    assert (failure.type, failure.retryable) == ("code", False)
    assert failure.details == {"exception": exception, "line": line}
    assert failure.message.startswith(f"line {line}: {exception}" if line else exception)
    assert words in failure.message


async def test_a_huge_exception_message_is_shortened(steps):
    failure = await steps.failure("python", "raise ValueError('x' * 20_000_000)")
    assert failure.details["exception"] == "ValueError"
    assert len(failure.message) < 3_000


async def test_half_a_character_is_refused_as_a_result(steps):
    assert (await steps.failure("python", r"def main(): return '\ud800'")).type == "code"
