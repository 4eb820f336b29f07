"""Fetching is tried against a release server and an apt repository that the tests make."""

import hashlib
import io
import shutil
import subprocess
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from mendflow.adapters import nats_binary
from mendflow.adapters.nats_binary import find_nats_server
from mendflow.model.base import MendflowError

APT_GET = shutil.which("apt-get")
needs_apt = pytest.mark.skipif(not APT_GET, reason="needs apt")


def program(version):
    return f"#!/bin/sh\necho nats-server: v{version}\n".encode()


def install(folder, version):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "nats-server").write_bytes(program(version))
    (folder / "nats-server").chmod(0o755)
    return folder / "nats-server"


class Release:
    def __init__(self):
        self.files = {}
        self.requests = []

    def publish(self, version):
        stem = f"nats-server-{nats_binary.RELEASE}-linux-arm64"
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w:gz") as files:
            member = tarfile.TarInfo(f"{stem}/nats-server")
            member.size = len(program(version))
            files.addfile(member, io.BytesIO(program(version)))
        self.archive = f"{stem}.tar.gz"
        digest = hashlib.sha256(archive.getvalue()).hexdigest()
        self.files = {
            self.archive: archive.getvalue(),
            "SHA256SUMS": f"{'0' * 64}  other.zip\n{digest}  {self.archive}\n".encode(),
        }


@pytest.fixture(autouse=True)
def release(tmp_path, monkeypatch):
    """A machine with an empty PATH and cache, whose release server is on loopback."""
    release = Release()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            name = self.path.removeprefix(f"/{nats_binary.RELEASE}/")
            release.requests.append(name)
            self.send_response(200 if name in release.files else 404)
            self.end_headers()
            self.wfile.write(release.files.get(name, b""))

    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(nats_binary, "SYSTEM_FOLDERS", (str(tmp_path / "sbin"),))
    monkeypatch.setattr("platform.system", lambda: "Linux")
    monkeypatch.setattr("platform.machine", lambda: "aarch64")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setattr(nats_binary, "RELEASES_URL", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield release
        server.shutdown()


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "cache" / "mendflow" / "bin"


@pytest.fixture
def package(tmp_path, monkeypatch):
    """The one package of an apt repository on disk, which is all that apt is told of."""
    (tmp_path / "path").mkdir()
    for tool in ("apt-get", "dpkg", "dpkg-deb", "tar", "rm"):
        (tmp_path / "path" / tool).symlink_to(shutil.which(tool, path="/usr/bin:/bin"))
    tree, repository = tmp_path / "tree", tmp_path / "repository"
    install(tree / "usr" / "sbin", "2.9.10")
    control = "Package: nats-server\nVersion: 2.9.10\nArchitecture: all\n"
    (tree / "DEBIAN").mkdir()
    (tree / "DEBIAN").chmod(0o755)
    (tree / "DEBIAN" / "control").write_text(control)
    repository.mkdir()
    deb = repository / "server.deb"
    subprocess.run(["dpkg-deb", "--build", tree, deb], check=True, capture_output=True)
    (repository / "Packages").write_text(
        f"{control}Filename: ./server.deb\nSize: {deb.stat().st_size}\n"
        f"SHA256: {hashlib.sha256(deb.read_bytes()).hexdigest()}\n"
    )
    (tmp_path / "sources.list").write_text(
        f"deb [trusted=yes] copy:{repository} ./\ndeb [trusted=yes] copy:{tmp_path}/broken ./\n"
    )
    (tmp_path / "apt.conf").write_text(
        f'Dir::Etc::SourceList "{tmp_path}/sources.list"; Dir::Etc::SourceParts "-";'
    )
    monkeypatch.setenv("APT_CONFIG", str(tmp_path / "apt.conf"))
    return deb


@pytest.mark.parametrize("folder", ["path", "sbin"])
def test_an_installed_server_is_used_without_a_word(tmp_path, cache, folder):
    install(cache, "2.11.0")
    installed, said = install(tmp_path / folder, "2.10.1"), []
    assert find_nats_server(said.append) == installed
    assert said == []


def test_an_old_server_is_passed_over_with_the_reason(tmp_path, cache):
    install(tmp_path / "path", "2.8.4")
    cached, said = install(cache, "2.9.0"), []
    assert find_nats_server(said.append) == cached
    assert "2.8.4" in said[0]


def test_callers_at_the_same_time_fetch_the_release_once(release, cache):
    release.publish("2.11.8")
    said = []
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(find_nats_server, [said.append] * 4)) == {cache / "nats-server"}
    assert release.requests.count(release.archive) == 1
    assert "Verified nats-server 2.11.8" in said[-1]
    assert {file.name for file in cache.iterdir()} == {"nats-server", "nats-server.lock"}


def test_a_damaged_copy_in_the_cache_is_replaced(release, cache):
    release.publish("2.11.8")
    install(cache, "2.11.8").write_bytes(b"\0\0")
    assert find_nats_server(print).read_bytes() == program("2.11.8")


def test_a_download_that_misses_its_sum_is_not_kept(release, cache):
    release.publish("2.11.8")
    release.files[release.archive] += b"\0"
    with pytest.raises(MendflowError, match="does not match its published SHA-256 sum"):
        find_nats_server(print)
    assert [file.name for file in cache.iterdir()] == ["nats-server.lock"]


def test_a_cache_that_cannot_be_written_is_explained(tmp_path):
    (tmp_path / "cache").write_text("a file")
    with pytest.raises(MendflowError, match="XDG_CACHE_HOME"):
        find_nats_server(print)


@needs_apt
def test_the_distribution_comes_first_even_if_another_source_is_broken(package, release):
    assert find_nats_server(print).read_bytes() == program("2.9.10")
    assert release.requests == []


@needs_apt
def test_a_package_that_misses_its_sum_gives_way_to_the_release(package, release):
    release.publish("2.11.8")
    package.write_bytes(package.read_bytes().replace(b"0     0 ", b"1     1 ", 1))
    assert find_nats_server(print).read_bytes() == program("2.11.8")


@needs_apt
def test_with_no_source_the_error_ends_with_the_line_that_installs_it(package):
    package.unlink()
    with pytest.raises(
        MendflowError, match=r"(?s)apt-get failed.*404.*apt-get install nats-server$"
    ):
        find_nats_server(print)
