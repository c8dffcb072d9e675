import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import nutmeg_pyro as nm
from nutmeg_pyro.report.page import write_report

BROWSER = shutil.which("chromium") or shutil.which("google-chrome")
MARKUP = '"><img src=x onerror=alert(1)>'


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium on the PATH")
def test_markup_stays_text_and_nothing_is_fetched(cli):
    frame = nm.simulate(n_items=40, n_annotators=12, divisiveness=0.5, texts=True).annotations
    for name in frame:
        frame[name] = f"{name[:4]}{MARKUP}" + frame[name].astype(str)
    frame.to_csv("in.csv", index=False)
    cli("data=file", "data.path=in.csv", "data.text=text", "output_dir=out")

    address, requests = Path("out/report.html").resolve().as_uri(), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=["--disable-gpu"])
        page = browser.new_page(offline=True)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address)
        shown, planted = page.inner_text("body"), page.locator("img[src=x], [onerror]").count()
    assert (planted, requests) == (0, [address])
    assert [name for name in frame if f"{name[:4]}{MARKUP}" not in shown] == []
    assert "converged" in shown


def test_the_page_stays_small_on_large_data_with_long_texts(tmp_path):
    frame = nm.simulate(n_items=20_000, n_annotators=5000, shares=[0.02] * 50).annotations
    frame["text"] = frame["item"].map(lambda _: "<long> " * 300).astype("category")
    write_report(nm.fit(nm.MajorityVote(True), frame), frame, None, tmp_path / "report.html")
    assert (tmp_path / "report.html").stat().st_size < 2_000_000
