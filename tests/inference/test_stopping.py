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
    assert not rule.met(labels(), -100.0, 40, near=False)
    assert rule.met(now, -100.0 + 10 * gain, rule.due, near=False) is settled


def test_small_steps_must_come_in_a_row():
    rule = SmallSteps(noisy=False, point=False, n_annotations=100)
    path = [0.0, 0.0, 0.0, 0.5, 0.5, 0.5, 0.5]
    assert [rule.met([[torch.tensor([x])]], 0.1) for x in path] == [False] * 6 + [True]
