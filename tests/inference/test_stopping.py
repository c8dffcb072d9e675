import pytest
import torch

from nutmeg_pyro.inference.fit.stopping import SettledLabels, SmallSteps


def labels(changed=0, doubtful=0):
    first = torch.full([1000], 0.9)
    first[:changed], first[1000 - doubtful :] = 0.1, 0.52
    return torch.stack([first, 1 - first])


@pytest.mark.parametrize(
    ("now", "gain", "settled"),
    [
        (labels(), 0.05, True),
        (labels(changed=5), 0.0, False),
        (labels(), 0.2, False),
        (labels(), -0.2, False),
        (labels(doubtful=200), 0.05, False),
        (labels(doubtful=200), 0.001, True),
    ],
)
def test_labels_must_hold_and_the_objective_be_flat(now, gain, settled):
    rule = SettledLabels(n_annotations=5000)
    assert not rule.met(labels(), -200.0, 32, near=False)
    assert not rule.met(labels(), -100.0, rule.due, near=False)
    assert rule.met(now, -100.0 + 10 * gain, rule.due, near=False) is settled


def test_the_turn_from_a_falling_objective_to_a_rising_one_is_not_the_end():
    rule, objective, step, looks = SettledLabels(n_annotations=5000), -100.0, 0, []
    for gain in (0, -9, -0.05, 0.03, 0.08, 0.5, 0.05):
        objective, step = objective + gain * (rule.due - step), rule.due
        looks.append(rule.met(labels(), objective, step, near=False))
    assert looks == [False] * 6 + [True]


def test_small_steps_must_come_in_a_row():
    rule = SmallSteps(noisy=False, point=False, n_annotations=100)
    path = [0.0, 0.0, 0.0, 0.5, 0.5, 0.5, 0.5]
    assert [rule.met([[torch.tensor([x])]], 0.1) for x in path] == [False] * 6 + [True]
