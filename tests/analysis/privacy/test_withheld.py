"""What an export withholds never passes for zero."""

import warnings

import pytest

import mcp_rollcall
from analysis.privacy.notices import withheld_notices
from analysis.privacy.policy import WITHHELD
from scanner.formats.scans import find_scans
from scanner.formats.tables import TABLES
from tests.support.command import cli
from tests.support.exports import ANONYMOUS_KEY, exported
from tests.support.files import ROOT

pytestmark = pytest.mark.slow

SCAN = ROOT / "tests/fixtures/format-2"
OAUTH = "SELECT count(*) FILTER (uses_oauth) AS n FROM endpoints"


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("withheld")
    exported(find_scans([SCAN]), folder / "named")
    exported(find_scans([SCAN]), folder / "anonymous", key=ANONYMOUS_KEY)
    return folder


def notices(folder, sql):
    return " ".join(withheld_notices(find_scans([folder]), sql))


@pytest.mark.parametrize(
    "sql, named",
    [
        (OAUTH, "endpoints.uses_oauth, which reads as null"),
        ('SELECT 1 FROM main.Endpoints AS e WHERE e."USES_OAUTH"', "endpoints.uses_oauth"),
        ("WITH walls AS (FROM included) SELECT max(url) FROM walls", "export: endpoints.url, which"),
        ("SELECT count(COLUMNS('pkce.*')) FROM endpoints", "export: endpoints.pkce_s256, which"),
        ("FROM listings", "listings.url, listings.excluded, which read as null"),
        ("SUMMARIZE listings", "listings.url"),
        ("SELECT count(*) FROM tool_texts", "the table tool_texts"),
        ("SELECT 1; SELECT count(*) FROM query_table('prompts')", "the table prompts"),
        ("SELECT count(*) FROM findings WHERE outcome = 'fail'", "rows of findings for auth.*, origin.*"),
        ("SELECT count(*) FROM findings WHERE rule IN ('cache.ttl', 'auth.pkce')", "findings for auth.pkce, so"),
        ("SELECT count(*) FROM findings WHERE rule LIKE 'origin%'", "findings for origin.*, so"),
        ("SELECT count(*) FROM findings WHERE rule = 'acme.never'", "rule that is not built in"),
        ("SELECT n FROM feature_counts WHERE feature = 'auth.dpop'", "rows of features for auth.dpop"),
        ("PIVOT endpoints ON uses_oauth USING count(*) GROUP BY era", "endpoints.uses_oauth"),
        ("SELECT host FROM endpoints JOIN 'mine.csv' USING (url)", "export: endpoints.url, which"),
        ("SELECT count(*) FROM endpoints WHERE access_reason = 'http_401'", "'credentials'"),
        ("SELECT count(*) FROM endpoints WHERE access_reason IN ('opted_out')", "opted out"),
    ],
)
def test_sql_that_reads_something_withheld_is_told_what(exports, sql, named):
    assert named in notices(exports / "named", sql)
    assert notices(SCAN, sql) == ""


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT count(*) FROM endpoints",
        "SELECT access, count(*) AS attempts, 'uses_oauth' AS url FROM included GROUP BY ALL ORDER BY attempts",
        "WITH prompts AS (SELECT 1 AS url) SELECT url FROM prompts -- FROM tool_texts",
        "SELECT open_hosts FROM sizes",
        "SELECT outcome FROM findings WHERE rule = 'cache.ttl'",
        "SELECT era FROM endpoints JOIN findings AS f ON f.endpoint_id = endpoints.endpoint_id AND rule LIKE 'cache%'",
        "SELECT present FROM features WHERE feature NOT LIKE 'auth.%'",
        "SELECT entries.name, version FROM entries JOIN tools USING (scan_id)",
        "SELECT count(*) FROM endpoints WHERE endpoint_id = '0123456789abcdef' AND access_reason = 'payment'",
        "PIVOT endpoints ON era USING count(*) GROUP BY access",
        "SELECT count(*) FROM endpoints WHERE access_reason <> 'opted_out'",
        "DESCRIBE tool_texts",
    ],
)
def test_other_sql_gets_no_notice(exports, sql):
    assert notices(exports / "anonymous", sql) == ""


@pytest.mark.parametrize(
    "sql, named",
    [
        ("SELECT count(DISTINCT name) FROM tools", "tools.name"),
        ("SELECT count(*) FROM packages JOIN entries USING (scan_id, name)", "packages.name"),
        ("SELECT count(*) FROM endpoints WHERE lower(host) LIKE '%.localhost'", "endpoints.host, which are keyed"),
    ],
)
def test_an_anonymous_export_withholds_more(exports, sql, named):
    assert named in notices(exports / "anonymous", sql)
    assert notices(exports / "named", sql) == ""


def test_open_scan_warns_at_the_line_that_asked(exports):
    with pytest.warns(mcp_rollcall.WithheldWarning, match="uses_oauth") as caught:
        assert mcp_rollcall.open_scan(exports / "named").query(OAUTH).item() == 0
    assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings(action="error"):
        assert mcp_rollcall.open_scan(SCAN).query(OAUTH).item() == 1


def test_query_says_it_on_standard_error_alone(exports):
    done = cli("query", OAUTH, exports / "named", "--format", "csv")
    assert done.stdout == "n\n0\n"
    assert done.stderr == "Withheld from this export: endpoints.uses_oauth, which reads as null.\n"
    assert cli("query", OAUTH, SCAN).stderr == ""


def test_the_card_lists_all_of_it(exports):
    named, anonymous = (
        (exports / kind / "README.md").read_text().partition("| Table | Withheld |")[2]
        for kind in ("named", "anonymous")
    )
    tables = {table.name for table in TABLES.values() if not table.public}
    columns = {
        column.name for table in TABLES.values() if table.public for column in table.columns if not column.public
    }
    assert [name for name in tables | columns | WITHHELD - {"resource_exact"} if f"`{name}`" not in named] == []
    assert "`identifier`" in anonymous and "`identifier`" not in named
