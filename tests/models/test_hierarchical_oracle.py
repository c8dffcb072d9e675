"""HierarchicalNutmeg against a sum over every profile, consensus and severity, written afresh.

Belief propagation is exact on a tree, so at the fitted parameters the two must agree.
"""

from itertools import product

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import logistic

import nutmeg_pyro as nm
from tests.support import probabilities, table

K = 3
#: Annotator 0 is in group 0, and annotator 1 in group 1. They share only item 0.
ROWS = [(0, 0, 0, 0), (0, 1, 1, 2), (1, 0, 0, 1), (2, 1, 1, 2)]


class AtTheMode(nm.HierarchicalNutmeg):
    point_estimates = True


def mean(result, name):
    return result.latents[name]["mean"].to_numpy()


def ratings(result):
    """Honest answers as leans × manners × clarities × levels × labels, and the moves."""
    (_, top), (down, up) = mean(result, "cutpoints"), mean(result, "reach")
    edges = np.array([-down, -down * 2 / 3, -down / 3, 0, top / 3, top * 2 / 3, top])
    edges = np.r_[edges, top + up * np.arange(1, 4) / 3]
    levels, contrast = (edges[1:] + edges[:-1]) / 2, np.exp(mean(result, "log_contrast")[0])
    leans = np.exp(mean(result, "log_lean_spread")) * np.linspace(-2, 2, 9)
    manners = [(1, 0), (0.75, 0), (1.5, 0), (1, -2.5), (1, 1.5)]
    answers = np.zeros((9, 5, 2, 9, K))
    for a, m, c, v in np.ndindex(answers.shape[:-1]):
        (sharp, bias), felt = manners[m], levels[v] + leans[a]
        spread = 1 / (sharp * contrast ** (0.5 - c))
        odds = np.diff(logistic.cdf([-np.inf, 0, top, np.inf], felt, spread))
        odds[1] *= np.exp(bias)
        answers[a, m, c, v] = odds / odds.sum()

    shifts = [[0], [-1], [1], [-2], [2], [-3, -4], [3, 4]]
    ends = [lambda v, by=by: np.clip(v + np.array(by), 0, 8) for by in shifts] + [lambda v: [8 - v]]
    ends += [lambda v, third=third: third for third in ([0, 1, 2], [3, 4, 5], [6, 7, 8])]
    moves = np.zeros((len(ends), 2, 9, 2, 9))
    for (n, end), c, v in product(enumerate(ends), range(2), range(9)):
        for to in end(v):
            moves[n, c, v, c, to] += 1 / len(end(v))
    return answers, moves


def classes(result):
    ab, ac, bc = np.exp(mean(result, "log_distances"))
    distance = np.array([[0, ab, ac], [ab, 0, bc], [ac, bc, 0]])
    tilts = 1.5 * np.r_[np.zeros((1, K)), np.eye(K), -np.eye(K)]
    margins, answers = np.exp(mean(result, "log_margins")), np.zeros((7, 3, 2, K, K))
    for a, m, c, v in np.ndindex(answers.shape[:-1]):
        answers[a, m, c, v] = softmax(tilts[a] - (1, 0.75, 1.5)[m] * margins[c] * distance[v])
    moves = np.zeros((3 + K, 2, K, 2, K))
    for c, v, to in product(range(2), range(K), range(K)):
        moves[0, c, v, c, v] = moves[1, c, v, 1 - c, v] = moves[3 + to, c, v, c, to] = 1
        moves[2, c, v, c, to] = (to != v) / (K - 1)
    return answers, moves


def profiles(result, answers):
    """Each one's prior, competence, honest answers and spam."""
    kinds, leans, manners = (mean(result, name) for name in ("kinds", "leans", "manners"))
    answers, even = answers.reshape(*answers.shape[:2], -1, K), np.full(K, 1 / K)
    for (n, grade), a, m in product(enumerate([1, 0.9, 0.7, 0.4]), *map(range, answers.shape[:2])):
        yield kinds[n] * leans[a] * manners[m], grade, answers[a, m], even
    for n, spam in enumerate([even, *np.eye(K)]):
        yield kinds[4 + n], 0, answers[0, 0], spam


@pytest.mark.filterwarnings("ignore::nutmeg_pyro.ConvergenceWarning")
@pytest.mark.parametrize(("name", "scale"), [("ordered", ratings), ("unordered", classes)])
def test_a_tree_is_exact(name, scale):
    priors = dict.fromkeys(["move_prior", "kind_prior", "lean_prior"], nm.SymmetricDirichlet(1.5))
    result = nm.fit(AtTheMode(name, **priors), table(ROWS), tolerance=1e-9, max_steps=70)
    answers, moves = scale(result)
    consensus = np.outer(mean(result, "clarities"), mean(result, "prevalence")).ravel()
    moves = moves.reshape(len(moves), len(consensus), -1)
    first, second = np.tensordot(mean(result, "moves").reshape(2, -1), moves, 1)
    both = np.einsum("c,cu,cv->uv", consensus, first, second)
    prior, grade, honest, spam = map(np.array, zip(*profiles(result, answers), strict=True))
    says = grade[:, None, None] * honest + (1 - grade[:, None, None]) * spam[:, None]

    # Each annotator's own item, and then every profile × profile × severity × severity of item 0.
    alone = prior * (says[..., 1] @ both.sum(1)), prior * (says[..., 2] @ both.sum(0))
    joint = np.einsum("p,q,uv,pu,qv->pquv", *alone, both, says[..., 0], says[..., 2])
    joint /= joint.sum()
    people = joint.sum((1, 2, 3)), joint.sum((0, 2, 3))
    severity = joint.sum((0, 1, 3)), joint.sum((0, 1, 2))

    def close(found, expected):
        np.testing.assert_allclose(found, expected, atol=1e-4)

    close(result.annotators["competence"], [own @ grade for own in people])
    close(probabilities(result.latents["severity"])[:2], severity)
    voices = np.array(people) * grade
    padded = voices + 1e-3 * voices.sum(0) / voices.sum()
    shares = np.tensordot(padded / padded.sum(1, keepdims=True), honest, 1)
    # Each of item 0's cells has one vote, which adds its chance of being honest to the Dirichlet.
    sincere = grade[:, None, None] * honest / says.clip(1e-300)
    chance = (
        np.einsum("pquv,pu->", joint, sincere[..., 0]),
        np.einsum("pquv,qv->", joint, sincere[..., 2]),
    )
    p_honest = 1 - result.annotations["p_spam"]
    close(p_honest[:2], chance)
    # Of two people with as many answers, the more honest is the median voice, whose slips count.
    usual = p_honest.groupby(result.annotations["annotator"]).mean().to_numpy()
    common = usual.max()
    counted = chance + (1 - np.array(chance)) * (usual / common) * (1 - common) / (1 - usual)
    on_grid = common * np.einsum("gv,gvk->gk", severity, shares) + (1 - common) / K
    counts = result.summary["concentration"] * on_grid + counted[:, None] * np.eye(K)[[0, 2]]
    close(probabilities(result.labels, "share_")[:2], counts / counts.sum(1, keepdims=True))
