"""Which factor each site gets."""

from collections.abc import Mapping
from dataclasses import dataclass

from nutmeg_pyro.inference.factors.base import Factor
from nutmeg_pyro.inference.factors.cavity import Cavity
from nutmeg_pyro.inference.factors.conjugate import Conjugate
from nutmeg_pyro.inference.factors.gradient import Gaussian, Parameter, Point
from nutmeg_pyro.inference.factors.optimisers import Adam, Rprop
from nutmeg_pyro.inference.likelihood.problem import Problem
from nutmeg_pyro.inference.program import conjugacy


def obstacles(problem: Problem) -> dict[str, str]:
    return conjugacy.obstacles(problem.program, problem.trial)


@dataclass(frozen=True, eq=False)
class Plan:
    problem: Problem
    obstacles: Mapping[str, str]  # why a site cannot be conjugate
    learning_rate: float

    def factors(self) -> dict[str, Factor]:
        """Fresh ones, so that no start inherits from another."""
        problem, program, points = self.problem, self.problem.program, self.problem.point_estimates
        noisy = self.obstacles.keys() - points - program.parameters.keys()
        optimiser = Adam if noisy else Rprop
        factors: dict[str, Factor] = {}
        for name in program.named("continuous"):
            if name not in self.obstacles:
                factors[name] = Conjugate(name, program.sites[name], name in points)
            elif name in points:
                factors[name] = Point(name, problem, optimiser(self.learning_rate))
            else:
                factors[name] = Gaussian(name, problem, Adam(self.learning_rate))
        for name in program.parameters:
            factors[name] = Parameter(name, problem, optimiser(self.learning_rate))
        if profile := program.named("profile"):
            factors |= dict.fromkeys(profile, Cavity(problem))
        return factors
