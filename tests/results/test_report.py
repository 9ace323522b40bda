import base64
import html
import re

import cv2
import numpy as np
import pandas as pd
import pytest
from generated_results import frame, save, seafloor, write_scan

from mmhandfish.results.findings import Findings
from mmhandfish.results.report import reports


@pytest.fixture
def survey(tmp_path):
    """Twelve frames, 50 m apart on a line to the south, with a detection each. The last scores best."""

    def write(**options):
        frames = []
        for n in range(12):
            save(tmp_path / f"secret_reef/dive7/PR_{n:02}.png", seafloor(n))
            position = round(-43.123456 - n * 0.00045, 6), 147.987654
            known = {"time": f"2024-03-01T10:15:{n:02}", "deployment": "r2024_ship", "depth": 21.7}
            frames.append(frame(f"dive7/PR_{n:02}.png", [(10, 10, 40, 30, 0.3 + n / 20)], position, **known))
        failed = {"dive7/PR_12.png": "damaged"}
        return write_scan(tmp_path / "out", frames, tmp_path / "secret_reef", failed=failed, **options)

    return write


def words(page):
    return re.sub(r'base64,[^"]*', "", page)


def test_names_stay_text(tmp_path):
    name, label = '<img src=x onerror="a">,é.png', '"><script>{{ 1 }}'
    save(tmp_path / "<i>" / name, seafloor(0))
    frames = [frame(name, [(1, 1, 9, 9, 1)], deployment="<b>")]
    write_scan(tmp_path / "out", frames, tmp_path / "<i>", [label], {"<u>.png": "<s>"})
    report = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert not re.search("<script|<img src=x|<i>|<u>|<s>", report)
    assert name in html.unescape(report) and label in html.unescape(report)


@pytest.mark.parametrize("box", [(0, 0, 10, 10), (150, 40, 200, 60), (0, 0, 200, 60), (90, 25, 100, 35)])
def test_the_box_lies_on_the_animal_in_its_crop(tmp_path, box):
    picture = np.full((60, 200, 3), 60, np.uint8)
    picture[box[1] : box[3], box[0] : box[2], 2] = 250
    save(tmp_path / "a.png", picture)
    write_scan(tmp_path / "out", [frame("a.png", [(*box, 1)], size=(200, 60))], tmp_path)
    report = (tmp_path / "out/report.html").read_text()
    assert not re.search(r"(src|href)=\"(?!data:|#)|url\(", report)
    jpeg, *shares = re.search(r'base64,(.*?)".*left:(.*)%;top:(.*)%;width:(.*)%;height:(.*?)%', report).groups()
    crop = cv2.imdecode(np.frombuffer(base64.b64decode(jpeg), np.uint8), cv2.IMREAD_COLOR)
    red = cv2.boundingRect((crop[..., 2] > 155).astype(np.uint8))
    assert 100 * np.array(red) / len(crop) == pytest.approx(np.array(shares, float), abs=1.5)


@pytest.mark.parametrize("exact", [False, True])
def test_only_the_owners_report_has_names_and_only_when_asked_exact_positions(survey, exact):
    folder = survey(exact_positions=exact).source.parent
    own, shared = (words((folder / name).read_text()) for name in ("report.html", "report.shared.html"))
    secrets = ["secret_reef", "PR_11", "PR_12", "dive7", "10:15", "r2024_ship", "21.7 m", 'id="track"']
    assert [secret in own for secret in secrets] == [True] * len(secrets)
    assert [secret for secret in secrets if secret in shared] == []
    assert ("-43.128406, 147.987654" in own) == exact
    for page in [shared] if exact else [shared, own]:
        assert "about -43.1, 148.0" in page and not re.search(r"-43\.1\d|147\.9", page)


def test_the_report_follows_the_review(survey):
    scan = survey()
    marks = scan.table()[:4].assign(verdict=["no", "yes", "yes", "unsure"], sighting=[0, 1, 1, 2])
    added = {"image": "dive7/PR_00.png", "label": "crab", "x": 5, "y": 5, "verdict": "yes", "sighting": 3}
    page = reports(Findings(scan, pd.concat([marks, pd.DataFrame([added])]), ["dive7/PR_00.png"]))["report.html"]
    assert "Confirmed: 2 animals in 3 frames. Unsure: 1. Frames searched in full: 1" in page
    assert re.findall('<figure id="(.*)"', page) == ["c1", "c3", "u2", *(f"s{n}" for n in range(5, 13))]
    assert sorted(re.findall('<a href="#([csu]\\d+)"', page)) == ["c1", "c3"]
    everything = Findings(scan, scan.table().assign(verdict="no"))
    assert "yet checked" not in reports(everything)["report.html"]


@pytest.mark.parametrize("exact", [False, True])
def test_in_a_browser_the_map_has_a_true_scale_and_leads_to_its_sightings(survey, browser, exact):
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.goto(survey(exact_positions=exact).source.with_name("report.html").as_uri())
    track, bar = (
        page.locator(name).evaluate("path => path.getBBox()[path.id == 'track' ? 'height' : 'width']")
        for name in ("#track", "#scale")
    )
    assert "200 m" in page.inner_html("body") and track / bar * 200 == pytest.approx(550, rel=0.02)
    page.get_by_label("Sighting 9", exact=True).click()
    assert "dive7/PR_03.png" in page.locator("figure:target").inner_text()
    page.close()
