"""The manual's lists are those of the programs."""

import re
from pathlib import Path

from harness import Cluster, eventually, program, run
from harness.web import fetch, serve_http

DOCS = Path(__file__).resolve().parents[2] / "docs"


def section(page, heading):
    return (DOCS / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]


def keys_in(value):
    if isinstance(value, dict):
        return set(value) | keys_in(list(value.values()))
    return set().union(*map(keys_in, value)) if isinstance(value, list) else set()


def test_no_page_that_is_made_from_a_table_is_stale():
    run("env", f"QSM_BIN={program('qsmctl').parent}", DOCS.parent / "scripts/reference", "--check")


def test_operators_pages_name_no_test_or_source_file():
    pages = {*DOCS.glob("guides/*.md"), *DOCS.glob("reference/*.md")}
    pages.remove(DOCS / "reference/performance.md")  # Its methods are commands in the source.
    assert [page.name for page in pages
            if re.search(r"\b(src|tests)/\w|`\w+\.[ch]`", page.read_text())] == []


def test_the_index_lists_every_page():
    listed = set(re.findall(r"\]\(([^)#]*)", (DOCS / "README.md").read_text()))
    assert {str(page.relative_to(DOCS)) for page in DOCS.rglob("*.md")} - listed == {"README.md"}


def test_the_tables_metrics_and_status_are_as_described_and_the_queries_work(on_qsm_sim):
    fabric = on_qsm_sim("tree2:4")
    cluster = Cluster(fabric, size=1)
    node, = cluster
    url = serve_http(node)
    cluster.start().settle()
    node.ctl("partition", "apply", "-",
             stdin="Default=0x7fff, ipoib : ALL=full ;\nBlue=0x12 : ALL=full ;\n")
    fabric.cut("host00005")

    eventually(cluster.replicas_are_equal)  # The database trails the log, and so does its format.
    tables = section("internals/storage.md", "Tables").replace("*", "")
    rows = re.findall(r"^\| `(\w+)` \|.* \| (.*) \|$", tables, re.M)
    assert dict(rows) == {
        table: ", ".join(column[1] for column in node.query(f"PRAGMA table_info({table})"))
        for table, in node.query("SELECT name FROM sqlite_schema WHERE type = 'table'")}

    examples = section("internals/storage.md", "Querying the database")
    queries = re.findall(r"^SELECT[^;]*", examples, re.M)

    def check():
        assert queries and [query for query in queries if not node.query(query)] == []
    eventually(check)

    metrics = section("reference/monitoring.md", "Prometheus and Grafana")
    described = set(re.findall(r"`(qsm_\w+)`", metrics))
    assert described == set(re.findall(r"^# TYPE (\w+)", fetch(url + "/metrics")[1], re.M))
    described = set(re.findall(r"`(\w+)`", section("reference/monitoring.md", "The status")))
    assert keys_in(node.status()) - described == set()


def anchors(page):
    text = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", text, re.M)}


def test_every_link_leads_somewhere():
    broken = []
    for page in [*DOCS.rglob("*.md"), *DOCS.parent.glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or anchor and anchor not in anchors(target):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
