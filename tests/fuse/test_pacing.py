"""The speed rules. These count what was put off, and time nothing."""

import numpy as np
import pytest
from fuse.poison import Counts

import restride as rs
from restride._frontend.fuse.pacing import Pace

LARGE = np.arange(1 << 20).reshape(1024, -1)


def put_off(function, *arguments):
    before = Counts.reserved
    assert np.array_equal(rs.fuse(function, views=True)(*arguments), function(*arguments))
    return Counts.reserved - before


@pytest.mark.parametrize(
    ("setting", "small", "large"), [("auto", 0, 2), ("always", 2, 2), ("never", 0, 0)]
)
def test_the_setting_decides_what_is_put_off_on_a_first_call(monkeypatch, setting, small, large):
    monkeypatch.setenv("RESTRIDE_FUSE", setting)
    assert put_off(lambda x: np.pad(np.roll(x, 1, 0), 1), LARGE[:4, :4]) == small
    assert put_off(lambda x: np.pad(np.roll(x, 1, 0), 1), LARGE) == large


def test_a_wrong_setting_is_named(monkeypatch):
    monkeypatch.setenv("RESTRIDE_FUSE", "sometimes")
    with pytest.raises(rs.ArgumentError, match="RESTRIDE_FUSE must be"):
        rs.fuse(np.flip)(LARGE)


def test_a_long_loop_of_small_joins_is_left_to_the_library(monkeypatch):
    def grow(row):
        out = row
        for _ in range(1000):
            out = np.concatenate([out, row])
        return out

    monkeypatch.setenv("RESTRIDE_FUSE", "auto")
    assert put_off(grow, LARGE[0, :8]) == 0


def choice(watched, plain, moved=1):
    pace, turns = Pace(), []
    for _ in range(30):
        turns.append(pace.watches)
        if pace.watches:
            pace.note_watched(watched, 1, moved, False)
        else:
            pace.note_plain(plain, 1)
    return pace, turns


def test_the_faster_way_is_kept():
    assert choice(1.0, 2.0)[1][5:] == [True] * 16 + [False] * 2 + [True] * 7
    assert set(choice(2.0, 1.0)[1][10:]) == set(choice(1.0, 1.0)[1][10:]) == {False}
    assert set(choice(1.0, 2.0, moved=0)[1][1:]) == {False}


def test_the_choice_is_made_again_when_calls_change():
    watching, plain = choice(1.0, 2.0)[0], choice(2.0, 1.0)[0]
    for _ in range(4):
        watching.note_watched(3.0, 1, 1, False)
    plain.note_plain(9.0, 1)
    assert not watching.is_settled and not plain.is_settled
