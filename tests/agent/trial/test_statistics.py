from dataclasses import astuple

import pytest

from agent.trial.report import Run, compare, mean, paired_proportions, proportion


def test_wilsons_interval():
    assert astuple(proportion([True] * 81 + [False] * 182))[1:] == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert astuple(proportion([False] * 20)) == pytest.approx((0, 0, 0.1611), abs=1e-4)


def test_the_paired_interval_on_students_sleep_data():
    gains = [1.2, 2.4, 1.3, 1.3, 0.0, 1.0, 1.8, 0.8, 4.6, 1.4]
    assert astuple(mean(gains)) == pytest.approx((1.58, 0.7001, 2.4599), abs=1e-3)
    assert astuple(mean([3])) == (3, None, None)


def test_a_few_pairs_prove_nothing_and_many_do():
    assert not paired_proportions([(False, True)] * 3).excludes_zero
    assert paired_proportions([(False, True)] * 10).excludes_zero
    value, low, high = astuple(paired_proportions([(True, True)] * 8))
    assert value == 0 and low < -0.2 and high > 0.2


def test_only_whole_pairs_without_a_server_error_are_compared():
    def run(task, template, passed, rounds, error=""):
        return Run(task, 1, template, passed, rounds, 1, 0, 100, 1.0, "answered", error)

    runs = [run("a", "", False, 5), run("a", "t", True, 2), run("b", "t", True, 3), run("b", "", True, 4)]
    runs += [run("c", "", True, 9), run("c", "t", False, 0, "HTTP 500"), run("d", "", True, 9)]
    comparison = compare(runs, "t")
    assert (comparison.pairs, comparison.dropped) == (2, 2)
    assert comparison.measures["rounds"].difference.value == -2
    assert comparison.measures["pass_rate"].difference.value == 0.5
    assert "No difference shown." in str(comparison)
