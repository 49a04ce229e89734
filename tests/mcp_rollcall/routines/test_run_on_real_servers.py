"""The main job on real software: `run` over the official SDKs, some of them behind nginx and TLS."""

from contextlib import ExitStack
from urllib.parse import urlsplit

import duckdb
import pytest
import trustme

from mcp_rollcall.demo.registry import Registry, entry
from tests.support.command import FAST, cli
from tests.support.files import read_json
from tests.support.real_servers import free_port, nginx, running, still_serves
from tests.support.scanning import Scanned

READY = {"access": "open", "readiness": "ready", "tool_count": 4}
LEGACY = {"access": "open", "era": "legacy", "readiness": "not_ready", "tool_count": 4}
OLD = LEGACY | {"tool_count": 1, "protocol_version": "2025-03-26"}
DIRECT = "direct"
PROXIED = "proxied"
LIMITED = "limited"
LISTED = {  # family, wiring and what is before it: the verdict
    ("python-2", "default", DIRECT): READY | {"era": "dual"},
    ("python-2", "default", PROXIED): READY | {"era": "dual"},
    ("python-2", "default", LIMITED): READY | {"era": "dual"},
    ("python-2", "auth", PROXIED): {"access": "auth_required"},
    ("python-1", "stateful", LIMITED): LEGACY,
    ("python-1", "sse", PROXIED): LEGACY | {"transport": "http_sse"},
    ("python-1.9", "stateful", PROXIED): OLD,
    ("python-1.9", "stateful", LIMITED): OLD,
    ("python-1.9", "stateless", DIRECT): OLD,
    ("python-1.9", "stateless", LIMITED): OLD,
    ("typescript-1", "stateful", PROXIED): LEGACY,
    ("typescript-1", "sse", DIRECT): LEGACY | {"transport": "http_sse"},
    # It does not ask nginx to leave its events unbuffered, so no client gets them.
    ("typescript-1", "sse", PROXIED): {"access": "unreachable", "access_reason": "silent_stream", "attempts": 2},
    ("typescript-2", "modern", PROXIED): READY | {"era": "modern"},
}


def virtual_host(host, port, upstream, key_file, is_limited):
    limit = "limit_req zone=each_host;" if is_limited else ""
    return (
        f"server {{ listen 127.0.0.1:{port} ssl; server_name {host}; "
        f"ssl_certificate {key_file}; ssl_certificate_key {key_file}; "
        f"location / {{ {limit} proxy_pass http://{upstream}; }} }}"
    )


@pytest.mark.needs_extra_software
def test_run_gives_the_right_verdicts_a_site_and_a_dataset_and_leaves_every_server_alive(world, tmp_path):
    authority = trustme.CA()
    port = free_port()
    out = tmp_path / "census"
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with ExitStack() as stack:
        servers = {key: stack.enter_context(running(*key, tmp_path / "tools-run")) for key in {k[:2] for k in LISTED}}
        urls = {}
        directives = ["limit_req_zone $server_name zone=each_host:1m rate=2r/s;"]
        for place, (family, wiring, front) in enumerate(LISTED):
            url = servers[family, wiring]
            host = f"server{place}.localhost"
            if front != DIRECT:
                key_file = tmp_path / f"{host}.pem"
                authority.issue_cert(host).private_key_and_cert_chain_pem.write_to_path(key_file)
                directives.append(virtual_host(host, port, urlsplit(url).netloc, key_file, front == LIMITED))
                url = f"https://{host}:{port}{urlsplit(url).path}"
            urls[family, wiring, front] = url
        stack.enter_context(nginx(tmp_path, "\n".join(directives), port))
        entries = [entry(f"example.publisher{place}/notes", [url]) for place, url in enumerate(urls.values())]
        registry = world.add("registry", Registry(entries), path="", whole_host=True)
        assert all(map(still_serves, servers.values()))

        cli("run", out, "--registry", registry, *FAST, "--timeout", 8, "--ca-file", tmp_path / "ca.pem")

        assert {key: still_serves(url) for key, url in servers.items()} == dict.fromkeys(servers, True)
    assert not (tmp_path / "tools-run").exists()
    assert " 503 " in (tmp_path / "access.log").read_text()

    (folder,) = (out / "scans").glob("2*")
    scanned = Scanned(folder)
    assert scanned.manifest["status"] == "complete"
    for key, verdict in LISTED.items():
        scanned.assert_row(urls[key], **verdict, failed_after=None)
        if key[2] == LIMITED:
            assert "inconclusive" not in {finding["outcome"] for finding in scanned.findings(urls[key]).values()}
    assert "proxy_buffering off" in cli("explain", urls["typescript-1", "sse", PROXIED], folder).stdout

    assert "4 of 12" in (out / "report/index.html").read_text()
    assert read_json(out / "dataset/datapackage.json")["resources"]
    counts = duckdb.sql(f"SELECT readiness, count(*) FROM '{out}/dataset/endpoints.parquet' GROUP BY 1").fetchall()
    assert dict(counts) == {"ready": 4, "not_ready": 8, "unknown": 2}
