"""Traits that set a group apart."""

import numpy as np
import pytest

from service.streams.read.contrast import Contrast


def test_a_group_between_two_others_has_a_range_too():
    group = np.repeat([0, 1, 2], 21)
    ages = group * 30.0 + np.tile(np.arange(21), 3)
    found = Contrast(group, np.ones(63)).ranges({"age": ages, "same": np.ones(63)})
    assert [[(t["level"], t["low"], t["high"]) for t in traits] for traits in found] == [
        [("low", 1, 19)],
        [("middle", 31, 49)],
        [("high", 61, 79)],
    ]
    assert (found[1][0]["share"], found[1][0]["others"]) == (round(19 / 21, 3), 0)


@pytest.mark.parametrize("seed", range(5))
def test_shares_are_those_of_the_weights_in_the_range(seed):
    rng = np.random.default_rng(seed)
    group, weights = rng.integers(4, size=600), rng.uniform(0.1, 3, 600)
    values = np.round(rng.normal(3 * group, 1))
    values[(rng.random(600) < 0.1) | (group == 3)] = np.nan
    *found, blank = Contrast(group, weights).ranges({"v": values})
    assert blank == []
    for g, (trait,) in enumerate(found):
        inside = (values >= trait["low"]) & (values <= trait["high"])
        for key, rows in (("share", group == g), ("others", group != g)):
            expected = np.average(inside[rows], weights=weights[rows])
            assert trait[key] == pytest.approx(expected, abs=6e-4)


def test_a_negation_is_one_word():
    found = Contrast(np.arange(40) % 2, np.ones(40)).words(["don't", "the card's"] * 20)
    assert [[t["word"] for t in traits] for traits in found] == [["don't"], ["card", "the"]]


def test_words_leave_out_what_all_say_and_keep_a_telling_stop_word():
    texts = ["My card top up failed 12", "my card is stolen", "", "carte volée"] * 10
    found = Contrast(np.arange(40) % 4 // 3 + (np.arange(40) % 4 > 0), np.ones(40)).words(texts)
    assert [t["word"] for t in found[0]] == ["failed", "top", "up", "card"]
    assert found[0][-1] == {"word": "card", "share": 1, "others": 0.333}
    assert [t["word"] for t in found[2]] == ["carte", "volée"]


def test_true_and_1_are_different_categories():
    rows = [[("a", True)], [("a", 1)]] * 10
    found = Contrast(np.arange(20) % 2, np.ones(20)).categories(rows)
    assert [repr(trait["value"]) for (trait,) in found] == ["True", "1"]


@pytest.mark.parametrize("size", [5, 30, 200])
def test_groups_that_are_alike_are_seldom_given_a_trait(size):
    rng, told = np.random.default_rng(size), np.zeros(3)
    contrast = Contrast(np.arange(10 * size) % 10, np.ones(10 * size))
    for _ in range(10):
        draws = rng.zipf(1.5, (10 * size, 6))
        found = (
            contrast.ranges({str(j): rng.normal(size=10 * size) for j in range(8)}),
            contrast.categories([[("c", int(row[0]))] for row in draws]),
            contrast.words([" ".join(f"w{n}" for n in row) for row in draws]),
        )
        told += [sum(map(bool, traits)) for traits in found]
    assert told.max() <= 10  # of 100 groups
