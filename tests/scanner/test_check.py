"""`check`, as a server's owner uses it."""

import base64
import json
import os
import signal
import subprocess
import sys
from urllib.parse import quote
from xml.etree import ElementTree

import jsonschema
import psutil
import pytest
from typer.testing import CliRunner

import mcp_rollcall
from checks.errors import RollcallError
from checks.judging.catalogue import CATALOGUE
from checks.observation.transcript import Depth
from checks.plan.scope import Trigger
from mcp_rollcall.cli.check_formats import RENDERERS, as_plain_text
from mcp_rollcall.cli.main import app_for
from mcp_rollcall.demo.flaws import FLAWS, flawed_server
from mcp_rollcall.demo.loopback import Response, as_page
from scanner.check.result import Policy
from tests.support.command import COMMAND, cli, one_line_error, wait_for
from tests.support.files import ROOT, read_json
from tests.support.handlers import on, recording, server, stdio_command
from tests.support.scanning import check, outcomes, scan

SCHEMA = read_json(ROOT / "scanner/check/result.schema.json")
TOKEN = "t0ken/with+odd=chars~0123456789"


def test_census_depth_gives_exactly_the_verdict_of_a_scan(world, tmp_path):
    kinds = [
        ("modern", "cache.ttl"),
        ("dual", "header.method-mismatch"),
        ("stateful", "origin.validated"),
        ("sse", ""),
        ("wall", "auth.pkce"),
    ]
    urls = [world.add(kind, flawed_server(kind, [flaw]), whole_host=True) for kind, flaw in kinds]
    scanned = scan(tmp_path, urls, timeout=10.0)
    for url in urls:
        checked = mcp_rollcall.check(url, depth="census")
        scanned.assert_row(
            url,
            **{name: getattr(checked, name) for name in ("access", "era", "readiness", "blockers", "must_failures")},
        )
        assert [(f.rule, f.level, f.outcome, f.message) for f in checked.findings] == [
            (row["rule"], row["level"], row["outcome"], row["message"]) for row in scanned.findings(url).values()
        ]


@pytest.mark.parametrize(
    "handler, options, exit_code",
    [
        (server("legacy"), {}, 0),
        (server("legacy"), {"policy": Policy(require_ready=True)}, 1),
        (server("modern", "cache.ttl"), {}, 1),
        (server("modern", "cache.ttl"), {"skip": ["cache"]}, 0),
        (server("modern", "cache.ttl"), {"only": ["cache.scope,rpc"]}, 0),
        (server("modern", "tools.name-format"), {}, 0),
        (server("modern", "tools.name-format"), {"policy": Policy(strict=True)}, 1),
        (on("prompts/list", as_page(503), server("modern")), {}, 0),
        (on("prompts/list", as_page(503), server("modern")), {"policy": Policy(strict=True)}, 1),
        (
            server("modern"),
            {
                "policy": Policy(strict=True),
                "triggers": [Trigger("sampling", "lookup", {"key": "a", "region": "\u00e9"})],
            },
            1,
        ),
        (server("modern"), {"only": ["legacy"]}, 2),
        (lambda _: as_page(200), {}, 2),
    ],
)
def test_the_exit_code_follows_the_findings_and_the_policy_also_in_junit(handler, options, exit_code):
    result = check(handler, **options)
    assert result.exit_code == exit_code
    jsonschema.validate(json.loads(result.to_json()), SCHEMA)
    suite = ElementTree.fromstring(RENDERERS["junit"](result))
    assert (int(suite.get("failures")) > 0, int(suite.get("errors")) > 0) == (exit_code == 1, exit_code == 2)


def test_the_schema_lists_every_top_level_field():
    assert json.loads(check(server()).to_json()).keys() == SCHEMA["properties"].keys() == set(SCHEMA["required"])


def calls(handler, **options):
    requests = []
    check(recording(handler, requests), **options)
    return [request.message["params"].get("name") for request in requests if request.method == "tools/call"]


def test_real_tools_are_called_only_on_request_and_never_run():
    handler = server("legacy")
    invented = ["mcp-rollcall-no-such-name", None]
    assert calls(handler) == invented
    assert calls(handler, call_tools="safe") == [*invented, "lookup"]
    assert calls(handler, call_tools="all") == [*invented, "lookup", "erase"]
    assert calls(handler, call_tools="all", max_tools=1) == [*invented, "lookup"]
    assert calls(handler, only=["tools.shape"]) == []
    assert handler.methods.tools_run == []
    with pytest.raises(RollcallError, match="--depth full"):
        check(handler, call_tools="safe", depth=Depth.CENSUS)


def test_triggers_carry_their_arguments_and_answers(world):
    url = world.add("asks", server("modern"))
    flags = ["--trigger", "elicitation=confirm", "--trigger-args", 'elicitation={"a": 1}']
    flags += ["--trigger-answer", 'elicitation={"ok": true}']
    assert "1 passed" in cli("check", url, "--only", "client.elicitation", *flags).stdout
    params = [request.message["params"] for request in world.requests if request.method == "tools/call"][-1]
    assert (params["arguments"], params["requestState"]) == ({"a": 1}, "asked")
    assert params["inputResponses"] == {"question": {"action": "accept", "content": {"ok": True}}}


def test_credentials_go_to_their_origin_alone_and_reach_no_output(world, tmp_path):
    inner = server("modern")

    def echo(request):
        seen = f"{request.headers.get('authorization')} {request.headers.get('x-key')}"
        forms = [seen, quote(seen, safe=""), base64.b64encode(seen.encode()).decode(), "x" * 150 + seen]
        inner.methods.tools = [{"name": form, "inputSchema": {"type": form}} for form in forms]
        if request.method == "prompts/list":
            return Response(307, headers={"location": elsewhere})
        response = inner(request)
        response.headers = response.headers | {"x-echo": forms[1]}
        return response

    elsewhere = world.add("elsewhere", inner)
    url = world.add("owner", echo, "/mcp?key=query-secret-1")
    flags = ["-H", "X-Key: header-secret-1", "--allow-network", "127.0.0.1/32", "-vv", "-o", tmp_path / "out.json"]
    done = cli("check", url, *flags, env={"MCP_ROLLCALL_TOKEN": TOKEN}, expect=1)
    output = done.stdout + done.stderr + (tmp_path / "out.json").read_text()
    encoded = base64.b64encode(f"Bearer {TOKEN}".encode()).decode()[12:28]
    assert "[hidden]" in done.stdout and "< content-type: application/json" in done.stderr
    assert not [
        secret for secret in ("t0k", "0123456789", "header-secret", "query-secret", encoded) if secret in output
    ]
    assert world.to("owner")[0].headers["authorization"] == f"Bearer {TOKEN}"
    assert world.to("elsewhere") and not any(
        r.headers.keys() & {"authorization", "x-key"} for r in world.to("elsewhere")
    )


def test_server_text_stays_text_in_every_format():
    name = "</failure><b>``[x](y)\x1b[31m\ud83d\uffff"
    result = check(server("modern", tools=[{"name": name, "inputSchema": {}}]))
    assert "</failure><b>" in ElementTree.fromstring(RENDERERS["junit"](result)).find("*/*/failure").get("message")
    assert '``` tool "</failure><b>``[x](y)' in RENDERERS["markdown"](result)
    assert "ready" in ElementTree.fromstring(RENDERERS["badge"](result)).get("aria-label")
    assert all("\x1b" not in render(result) and render(result).encode() for render in RENDERERS.values())


@pytest.mark.slow
@pytest.mark.parametrize("no_color, has_colour", [("", True), ("1", False)])
def test_output_obeys_no_color_and_survives_an_ascii_terminal(world, no_color, has_colour):
    url = world.add("odd", server("modern", tools=[{"name": "caf\u00e9", "inputSchema": {"type": "object"}}]))
    env = {"FORCE_COLOR": "1", "TERM": "xterm", "NO_COLOR": no_color, "PYTHONIOENCODING": "ascii"}
    printed = cli("check", url, env=env).stdout
    assert "caf\\xe9" in printed and ("32m" in printed) == has_colour


def test_advice_names_the_sdk():
    handler = server("legacy")
    handler.sdk = "typescript"
    assert "@modelcontextprotocol/server` 2.x" in RENDERERS["text"](check(handler))


def test_the_file_is_written_for_an_unknown_rule_and_for_a_bad_target(tmp_path):
    out = tmp_path / "new/result.xml"
    assert "did you mean cache?" in one_line_error("check", "http://127.0.0.1:9/", "--only", "cach", "-o", out)
    assert ElementTree.parse(out).getroot().get("errors") == "1"
    assert "put -- before" in one_line_error("check", "ls", "-o", tmp_path / "result.json")
    jsonschema.validate(read_json(tmp_path / "result.json"), SCHEMA)


@pytest.mark.parametrize(
    "before, after, cause",
    [
        (["--no-such-flag", "http://127.0.0.1:9/"], [], "No such option"),
        (["--strict=yes"], ["--", "server", "-o", "its-own"], "does not take a value"),
        (["http://127.0.0.1:9/", "--format", "yaml"], [], "'yaml' is not one of"),
        (["http://127.0.0.1:9/"], ["--timeout"], "requires an argument"),
        (["http://127.0.0.1:9/", "--token", TOKEN, "--depth", TOKEN], [], "'[hidden]' is not one of"),
        ([], [], "Missing argument"),
    ],
)
def test_a_usage_error_replaces_the_file_too(tmp_path, before, after, cause):
    out = tmp_path / "result.json"
    out.write_text("stale")
    assert CliRunner().invoke(app_for(), ["check", *before, "-o", str(out), *after]).exit_code == 2
    written = json.loads(out.read_text())
    jsonschema.validate(written, SCHEMA)
    assert written["exit_code"] == 2 and cause in written["error"]


def test_own_rules_run_with_their_own_probes_and_may_only_read(world, tmp_path):
    url = world.add("owner", server("modern"))
    result = json.loads(
        cli("check", url, "--rules", ROOT / "docs/examples/own_rules.py", "--only", "acme", "--json", expect=1).stdout
    )
    assert {f["rule"]: f["outcome"] for f in result["findings"]} == {
        "acme.tool-prefix": "fail",
        "acme.french-prompts": "pass",
    }
    assert [request.method for request in world.requests if request.headers.get("accept-language") == "fr"] == [
        "prompts/list"
    ]
    (tmp_path / "bad.py").write_text("from mcp_rollcall import Probe\nProbe('mine', 'tools/call')\n")
    assert "bad.py, line 2: ValueError: 'tools/call' is not read-only" in one_line_error(
        "check", url, "--rules", tmp_path / "bad.py"
    )
    crashes = mcp_rollcall.rule("acme.crashes", mcp_rollcall.MUST, fix="")(lambda seen: 1 / 0)
    result = mcp_rollcall.check(url, rules=[crashes])
    assert result.exit_code == 2
    assert "Not probed (--call-tools and --trigger send more)" in as_plain_text(result)


def test_stdio_gets_its_environment_and_folder(tmp_path):
    script = "import os, sys; sys.exit('no: ' + os.getcwd() + ' ' + os.environ['KEY'])"
    line = one_line_error("check", "--env", "KEY=env-secret-1", "--cwd", tmp_path, "--", sys.executable, "-c", script)
    assert f"exit status 1, after: no: {tmp_path} [hidden]" in line
    with pytest.raises(RollcallError, match="cannot start"):
        mcp_rollcall.check([str(tmp_path / "absent")])


@pytest.mark.slow
@pytest.mark.parametrize("interrupted", [False, True])
def test_a_stubborn_process_and_its_child_are_ended_after_a_time_out_or_a_signal(tmp_path, interrupted):
    ids = tmp_path / "ids"
    script = f"trap '' TERM; sleep 600 & echo $$ $! > {ids}; wait"
    timeout = "60" if interrupted else "0.3"
    command = [*COMMAND, "check", "--timeout", timeout, "-o", tmp_path / "r.json", "--", "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: ids.exists() and ids.read_text().endswith("\n"))
        if interrupted:
            os.kill(process.pid, signal.SIGTERM)
    assert read_json(tmp_path / "r.json")["exit_code"] == process.returncode == (143 if interrupted else 2)
    for id_ in map(int, ids.read_text().split()):
        assert not psutil.pid_exists(id_) or psutil.Process(id_).status() == psutil.STATUS_ZOMBIE


def test_a_stdio_server_that_dies_on_discover_is_started_again():
    script = 'read line; case $line in *discover*) exit 3;; esac; (echo $line; cat) | "$@"'
    result = mcp_rollcall.check(["sh", "-c", script, "sh", *stdio_command("legacy")])
    assert (result.era, result.tool_count) == ("legacy", 4)
    assert "health.survives" in outcomes(result)


def test_every_rule_and_flaw_is_listed():
    ids = [rule["id"] for rule in json.loads(cli("rules", "--json").stdout)]
    assert ids == [rule.id for rule in CATALOGUE] and set(ids) < FLAWS.keys()
    listed = [line.split()[0] for line in cli("demo", "serve", "--list-breaks").stdout.splitlines()[2:]]
    assert listed == list(FLAWS)


def test_every_public_python_name_is_documented():
    documented = (ROOT / "docs/reference/python.md").read_text()
    assert all(f"`{name}" in documented for name in mcp_rollcall.__all__)
