import random
import sqlite3
import stat
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from mmhandfish.review.decisions import Decisions, Subject
from mmhandfish.review.scans import ScanReview
from mmhandfish.utils.errors import InputError


def log_at(folder):
    return Decisions(folder / "log.sqlite", upgrade=None)


def about(values):
    return {Subject("1.jpg", "", item): value for item, value in values.items()}


def current(log):
    return {subject.item: entry.value for subject, entry in log.changes(0)[1].items() if entry}


@pytest.mark.parametrize("seed", range(3))
def test_undo_and_redo_walk_through_exactly_the_earlier_states(tmp_path, seed):
    rng, states, at = random.Random(seed), [{}], 0
    for number in range(80):
        log, draw = log_at(tmp_path), rng.random()
        if draw < 0.4:
            values = dict.fromkeys(rng.sample("uvwxyz", rng.randint(1, 3)), number)
            log.record(about(values), "tab")
            states, at = [*states[: at + 1], states[at] | values], at + 1
        elif draw < 0.75:
            log.undo("tab")
            at = max(at - 1, 0)
        else:
            log.redo("tab")
            at = min(at + 1, len(states) - 1)
        assert current(log) == states[at]


def test_another_tabs_later_decision_stands_and_can_itself_be_undone(tmp_path):
    log = log_at(tmp_path)
    log.record(about({"x": "a", "y": "a"}), "one")
    log.record(about({"x": "b"}), "other")
    moved = log.undo("one")
    assert [subject.item for subject in (*moved.subjects, *moved.standing)] == ["y", "x"]
    assert current(log) == {"x": "b"} and log.undo("one") == ([], [])
    log.undo("other")
    assert current(log) == {"x": "a"}
    log.record(about({"y": "b"}), "other")
    log.redo("one")
    assert current(log) == {"x": "a", "y": "b"}


def test_simultaneous_writers_lose_nothing(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda n: log_at(tmp_path).record(about({f"{n}": n}), "tab"), range(24)))
    assert sorted(current(log_at(tmp_path)).values()) == list(range(24))
    assert stat.S_IMODE((tmp_path / "log.sqlite").stat().st_mode) == 0o600


def test_a_newer_or_damaged_log_is_refused_and_left_alone(scan):
    with closing(sqlite3.connect(scan / "review.sqlite")) as database:
        database.execute("PRAGMA user_version = 3")
    with pytest.raises(InputError, match="newer"):
        ScanReview(scan)
    (scan / "review.sqlite").write_text("not a database, but long enough to be read as one" * 9)
    with pytest.raises(InputError, match="cannot use the stored decisions"):
        ScanReview(scan)
    assert (scan / "review.sqlite").read_text().startswith("not a database")
