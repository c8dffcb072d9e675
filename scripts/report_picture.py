"""The picture of a report in the README: .venv/bin/python scripts/report_picture.py

It needs Chromium on the PATH. The page is set in Inter where that font is installed.
"""

import argparse
import shutil
import tempfile
from io import BytesIO
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from playwright.sync_api import sync_playwright

import nutmeg_pyro as nm

WIDTH, SCALE, COLOURS = 980, 1.5, 64


def study() -> pd.DataFrame:
    """Three groups with a few spammers. One group gives the higher label to some more items."""
    drawn = nm.simulate(
        n_items=600,
        n_annotators=60,
        shares=(0.5, 0.3, 0.2),
        annotations_per_item=8,
        spam_rate=0.04,
        constant_spammers=0.03,
        divisiveness=0,
        individual_variation=0.03,
    )
    frame = drawn.annotations
    honest = np.random.default_rng(0).random(len(frame)) < frame["annotator"].map(
        drawn.annotators["competence"]
    )
    stricter = (frame["subpopulation"] == "minority_1") & (frame["item"] % 3 == 0) & honest
    names = {"majority": "Readers", "minority_1": "Moderators", "minority_2": "Authors"}
    return frame.assign(
        annotator=frame["annotator"].map("a{}".format),
        age=np.random.default_rng(0).integers(18, 70, 60)[frame["annotator"]],
        subpopulation=frame["subpopulation"].map(names),
        label=pd.Categorical.from_codes(frame["label"].mask(stricter, 1), ["fine", "rude"], True),
    )


def photograph(page_path: Path) -> Image.Image:
    """The top of the page, down to the first section of details."""
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium") or shutil.which("google-chrome")
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-lcd-text"])
        page = browser.new_page(
            viewport={"width": WIDTH, "height": 1400}, device_scale_factor=SCALE
        )
        page.goto(page_path.as_uri())
        bottom = page.evaluate("document.querySelector('#summary').getBoundingClientRect().bottom")
        shot = page.screenshot(clip={"x": 0, "y": 12, "width": WIDTH, "height": bottom + 12})
    return Image.open(BytesIO(shot)).convert("RGB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", nargs="?", default=Path(__file__).parents[1] / "docs/report.png")
    path, frame = parser.parse_args().path, study()
    analysis = nm.analyze(frame.rename(columns={"subpopulation": "role"}), ["role", "age"])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "report.html").write_text(analysis.to_html(), "utf-8")
        picture = photograph(Path(folder, "report.html"))
    picture.quantize(COLOURS, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


if __name__ == "__main__":
    main()
