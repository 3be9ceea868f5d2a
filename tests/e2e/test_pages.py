"""The pages and the report, in real Chromium."""

import http.client
import re
from types import SimpleNamespace
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.support.browser import CHROMIUM, chromium, tab
from tests.support.nights import ERROR, NAME, night
from tests.support.service import Gradgate

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
expect.set_options(timeout=30_000)
SUBJECT = f"cases.py::{NAME}"


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    with tab(browser) as opened:
        yield opened


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with Gradgate(tmp_path_factory.mktemp("fleet")) as cli:
        cli.start_server()
        cli.start_worker("--label", f"note={NAME}")
        good, bad = night(cli, bad=False), night(cli, bad=True)
        yield SimpleNamespace(cli=cli, good=good, bad=bad, url=f"http://{cli.http}")


@pytest.fixture(params=["served", "report"])
def run_page(request, fleet, page):
    if request.param == "served":
        page.goto(f"{fleet.url}/runs/{fleet.bad['id']}")
    else:
        fleet.cli.run("report", fleet.bad["id"], "-o", "my report.html")
        page.goto((fleet.cli.folder / "my report.html").as_uri())
    yield page
    assert page.locator("img").count() == 0
    assert page.locator("script").count() == 1


def subjects(page):
    return page.locator("#grid button").all_text_contents()


def test_the_grid_has_failures_first_and_filters(run_page, fleet):
    page = run_page
    rest = ["cases.py::raising", "cases.py::timed", "nn.ReLU"]
    assert subjects(page) == [SUBJECT, "cases.py::long_wrong", *rest]
    assert page.locator("#grid thead th").all_text_contents()[1:] == ["float64cpu", "float32cpu"]
    expect(page.locator("#count")).to_contain_text(f"{len(fleet.bad['results'])} results")

    page.select_option("#filter [name=verdict]", "error")
    assert subjects(page) == ["cases.py::raising"]
    page.select_option("#filter [name=verdict]", "")
    page.fill("#filter [name=subject]", "relu")
    page.select_option("#filter [name=dtype]", "float32")
    page.reload()
    assert subjects(page) == ["nn.ReLU"]
    page.click("#grid button")
    cases = [r for r in fleet.bad["results"] if r["subject"] == "nn.ReLU" and "32" in r["dtype"]]
    assert page.locator("#grid .case .badge").all_text_contents() == ["pass"] * len(cases)


def test_a_failure_shows_its_evidence_and_its_command_replays_it(run_page, fleet):
    run_page.locator("#grid .badge.fail").first.click()
    shown = run_page.locator("section:visible")
    expect(shown.locator("h1")).to_have_text(f"fail {SUBJECT}")
    expect(shown.locator(".evidence pre")).to_contain_text("is 1.5 times what it should be")
    expect(shown.locator(".facts").first).to_contain_text("In the baseline runpass")
    assert shown.locator("figure:has(.faulty):has(.entry)").count() == 2
    # The gap stays high at the steps where the differences are most exact.
    doubt, gap = (curve.bounding_box() for curve in shown.locator(".curve").all())
    assert gap["y"] + gap["height"] < doubt["y"] + doubt["height"] / 2
    command = shown.locator(".command code").text_content().split()
    assert command[-2:] == ["--server", fleet.cli.address]
    (again,) = fleet.cli.json(*command[1:], status=1)["results"]
    assert (again["subject"], again["dtype"]) == (SUBJECT, "DTYPE_FLOAT64")


def test_markup_in_an_error_stays_text(run_page):
    run_page.locator("#grid .badge.error").first.click()
    message = run_page.locator("section:visible > pre").first
    expect(message).to_contain_text(ERROR.replace("\x1b", "\\x1b"))


def test_a_slowdown_leads_to_its_history(run_page, fleet):
    run_page.locator("tr", has=run_page.locator(".badge.slower")).first.locator("a").click()
    series = run_page.locator(".series:visible").first
    expect(series.locator("p").first).to_contain_text(re.compile(rf"slower.*\s+{fleet.bad['id']}"))
    before, after = (dot.bounding_box() for dot in series.locator(".dot").all())
    assert before["x"] < series.locator(".shift").bounding_box()["x"] < after["x"]
    assert after["y"] < before["y"]
    note = series.locator(".dot title").last.text_content()
    assert re.match(r"[\d.]+ .s \([\d.]+ .s to [\d.]+ .s\)", note)


def test_the_lists_and_an_alerts_link(page, fleet):
    page.goto(fleet.url)
    expect(page.locator("tr", has_text=fleet.good["id"])).to_contain_text(f"note={NAME}")
    page.click("nav >> text=Workers")
    expect(page.locator("tbody tr")).to_contain_text(f"note={NAME}")
    page.click("nav >> text=Schedules")
    expect(page.locator("tr", has_text=fleet.bad["id"]).locator(".badge")).to_have_text("wrong")
    page.goto(f"{fleet.url}/schedules/nightly?subject={quote(SUBJECT)}")
    assert fleet.bad["id"] in page.url
    assert subjects(page) == [SUBJECT]


@pytest.mark.parametrize(
    ("path", "status", "said"),
    [
        ("/runs/<b>x", 404, "no run '<b>x'"),
        ("/results/{run}-99999999999", 404, "no result"),
        ("/results/{run}-5000", 404, "no result"),
        ("/schedules/weekly", 404, "no schedule 'weekly'"),
        ("/history?dtype=flaot32", 400, "did you mean float32?"),
        ("/history?subject=%22%3E%3Cb%3E%ff", 200, "No stored timing"),
        ("/?limit=-1", 400, "no positive number"),
    ],
)
def test_a_bad_address_is_explained(page, fleet, path, status, said):
    assert page.goto(fleet.url + path.format(run=fleet.bad["id"])).status == status
    expect(page.locator(".empty")).to_contain_text(said)
    assert page.locator("main b").count() == 0


def test_a_page_follows_a_run_and_says_when_the_server_has_gone(cli, page):
    server = cli.start_server()
    run = cli.run("check", "nn.ReLU", "nn.GELU", "--checks", "forward", "--detach").stdout.strip()
    page.goto(f"http://{cli.http}/runs/{run}?subject=GELU")
    expect(page.locator("header")).to_contain_text("waiting for a worker")
    server.kill()
    expect(page.locator("#stale")).to_be_visible()
    cli.start_server()
    cli.start_worker()
    expect(page.locator("h1 .badge")).to_have_text("ok")
    expect(page.locator("#stale")).to_be_hidden()
    assert subjects(page) == ["nn.GELU"]


def status_of(address, path, method="GET", **headers):
    connection = http.client.HTTPConnection(address)
    connection.request(method, path, headers=headers)
    return connection.getresponse().status


def test_the_port_only_reads_and_only_for_loopbacks_names(fleet):
    address = fleet.cli.http
    assert status_of(address, "/", Host="localhost:8000") == 200
    assert status_of(address, "/", Host="[::1]:8000") == 200
    assert status_of(address, "/", Host="127.0.0.1.example.com") == 403
    assert status_of(address, "/metrics", Host="example.com") == 403
    assert status_of(address, "/healthz", Host="example.com") == 200
    assert status_of(address, "/", "POST") == 405


def test_browse_shows_local_runs_to_their_owner_only(cli, page):
    line = cli.spawn("browse").stdout.readline()
    url, password, address = re.search(r"(http://gradgate:(\w+)@(\S+))/", line).groups()
    assert status_of(address, "/") == 401
    assert status_of(address, "/", Authorization=f"Bearer {password[:-1]}") == 401
    assert status_of(address, "/", Authorization=f"Bearer {password}") == 200
    page.goto(url)
    expect(page.locator(".empty")).to_contain_text("No runs yet")
    run = cli.json("bench", "nn.ReLU/default", "--size", "batch=2", "--budget", "0.05s")
    page.click(f"text={run['id']}")
    page.fill("#filter [name=subject]", "nn")
    page.click("#grid .badge")
    expect(page.locator(".command code")).to_have_text(f"gradgate replay {run['id']}-1")
    page.click("nav >> text=History")
    expect(page.locator(".series")).to_have_count(3)
