from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from mmhandfish.counting import count_animals, draw_frames
from mmhandfish.counting.count import Total
from mmhandfish.utils.errors import InputError


def total(tally, **options):
    return count_animals(tally, **options).rows[0].animals


def test_without_a_sample_the_number_found_is_a_minimum(tally):
    assert total(tally(100)) == Total(0, None, 0, None)
    count = count_animals(tally(100, [(1, 0), (2, 0)], searched=[1, 5]))
    assert (count.rows[0].animals, count.rows[0].searched, count.work) == (Total(2, None, 2, None), 2, None)
    assert count.headline().startswith("2 animals found, which is a minimum")


def test_an_empty_sample_gives_about_the_exact_binomial_bound(tally):
    result = total(tally(100_000, drawn=range(200)))
    assert (result.estimate, result.low) == (0, 0)
    assert result.high == pytest.approx(100_000 * (1 - 0.015 ** (1 / 200)), rel=0.02)


def test_even_chances_give_the_plain_mean_and_about_clopper_and_pearsons_interval(tally):
    result = total(tally(100_000, [(frame, 200) for frame in range(0, 200, 20)] + [(900, 0)], range(200)))
    exact = stats.binomtest(10, 200).proportion_ci(0.97)
    assert result.estimate == pytest.approx(1 + 10 * 500)
    assert (result.low, result.high) == pytest.approx(100_000 * np.array(exact), rel=0.02)


def test_only_new_animals_stand_for_others(tally):
    assert total(tally(100, [(0, 0), (0, 0), (1, 10)], range(10))).estimate == pytest.approx(2 + 10)


def test_boxes_confirmed_after_the_sample_are_not_added_to_its_estimate(tally):
    result = total(tally(100, [(1, 10), (50, 10), (51, 10)], range(10)))
    assert (result.found, result.estimate) == (3, pytest.approx(10))


def test_a_full_search_is_exact_but_for_the_unsure(tally):
    assert total(tally(5, [(0, 0), (3, 4)], range(5))) == Total(2, 2, 2, 2)
    assert total(tally(5, [(0, 0), (3, 4)], range(5), unsure=[2])) == Total(2, 2, 2, 3)


def test_an_unsure_animal_in_the_sample_raises_only_the_upper_end(tally):
    doubted = total(tally(1000, drawn=range(50), unsure=[3]))
    assert (doubted.estimate, doubted.high) == (0, total(tally(1000, [(3, 50)], range(50))).high)


def test_an_animal_in_eight_frames_is_one_and_is_not_new_in_a_ninth(tally):
    animals = [(frame, 0, 1, "fish") for frame in range(50, 58)] + [(3, 10, 1, "fish")]
    row = count_animals(tally(100, animals, range(10))).rows[0]
    assert (row.animals.found, row.animals.estimate) == (1, 1)
    assert (row.appearances.found, row.appearances.estimate) == (9, pytest.approx(8 + 10))


def test_a_new_animal_marked_once_probably_shows_in_as_many_frames_as_the_others(tally):
    others = [(frame, 0, 1, "fish") for frame in range(50, 57)]
    result = total(tally(1000, [*others, (9, 10, 2, "fish")], range(10)))
    assert result.estimate == pytest.approx(1 + 100 / 4)
    assert result.high == total(tally(1000, [(50, 0), (9, 10)], range(10))).high


def test_the_sample_ends_at_a_skipped_frame(tally):
    count = count_animals(tally(100, [(1, 10), (8, 10)], range(10), searched=[0, 1, 2, 3, 4, 8]))
    assert (count.rows[0].sampled, count.rows[0].animals.estimate) == (5, pytest.approx(20))
    assert count.notes[0].startswith("Finish 5,")


def test_a_sample_of_other_frames_is_not_used(tally):
    count = count_animals(replace(tally(200, searched=range(10)), draws=tally(100, drawn=range(10)).draws))
    assert count.rows[0].animals.estimate is None
    assert "10 frames" in count.notes[0]


def test_classes_and_dives(tally):
    names = [f"a/{n}.jpg" for n in range(48)] + [f"b.mp4#t={n}.000" for n in range(48)] + [f"c/{n}" for n in range(4)]
    animals = [(0, 10, 1, "fish"), (48, 10, 2, "ray"), (60, 0, 3, "ray"), (99, 0, 4, "ray")]
    review = tally(names, animals, [*range(5), *range(48, 53)])
    table = count_animals(review).table().set_index(["label", "dive"])
    assert table.loc["ray", "estimate"].fillna(-1).to_dict() == pytest.approx(
        {"(all)": 12, "a": 0, "b.mp4": 11, "c": -1}
    )
    assert table.loc["(all)", "found"].to_dict() == {"(all)": 4, "a": 1, "b.mp4": 2, "c": 1}
    assert table.loc["fish", "searched"].tolist() == [10, 5, 5, 0]
    assert {row.dive for row in count_animals(review, by="folder").rows} == {None, "(none)", "a", "c"}


def test_density_counts_each_appearance_against_each_frames_area(tally):
    animals = [(0, 0, 1, "fish"), (1, 0, 1, "fish"), (2, 0, 2, "fish")]
    review = tally(5, animals, range(5), altitude=[1, 1, 2, np.nan, 60])
    assert count_animals(review).to_dict()["density"] is None
    assert count_animals(review, footprint=2).to_dict()["density"] == pytest.approx(0.3)
    count = count_animals(review, field_of_view=90)  # 2 by 1.5 m from 1 m up
    assert count.to_dict()["density"] == 3 / 24  # 3 in 3 + 3 + 12 m², and their mean
    assert len(count.notes) == 2


@pytest.mark.parametrize(
    "options",
    [
        {"footprint": 0},
        {"field_of_view": 180},
        {"field_of_view": 60},
        {"footprint": 1, "field_of_view": 60},
        {"recalls": [90]},
    ],
)
def test_bad_options_are_named(tally, options):
    with pytest.raises(InputError, match=next(iter(options)).replace("_", "-")[:6]):
        count_animals(tally(5), **options)


def test_the_work_left_with_even_chances(tally):
    found = [(5000 + n, 0) for n in range(100)]
    work = count_animals(tally(10_000, [*found, (7, 100)], range(100)), recalls=[0.5, 0.75]).work
    assert [step.frames for step in work.recalls] == [0, pytest.approx(4900, rel=0.1)]  # half of the missing half
    assert count_animals(tally(100_000, drawn=range(100))).work.halve == pytest.approx(100, rel=0.15)
    common = tally(100_000, [(frame, 400) for frame in range(0, 400, 2)], range(400))
    assert count_animals(common).work.halve == pytest.approx(3 * 400, rel=0.15)


@pytest.mark.parametrize("shown_in", [1, 3])
def test_simulated_reviews_of_clumps_are_unbiased_and_covered(tally, shown_in):
    random, frames = np.random.default_rng(0), 300
    starts = np.repeat(random.choice(frames - 3, 40), random.geometric(0.5, 40))
    confirmed = random.random(len(starts)) < 0.5
    expected = np.bincount(starts[::2], minlength=frames) / 2
    names, results = [str(number) for number in range(frames)], []
    for _ in range(150):
        draws = draw_frames(names, expected, np.zeros(frames), np.zeros(frames, bool), 40, random)
        drawn = [int(draw.image) for draw in draws]
        animals = [
            (frame, 0 if confirmed[number] else 40, number, "fish")
            for number, start in enumerate(starts)
            for frame in range(start, start + shown_in)
            if confirmed[number] or not set(drawn).isdisjoint(range(start, start + shown_in))
        ]
        results.append(total(replace(tally(frames, animals, drawn), draws=draws)))
    assert np.mean([result.estimate for result in results]) == pytest.approx(len(starts), rel=0.07)
    assert np.mean([result.low <= len(starts) <= result.high for result in results]) >= 0.93
