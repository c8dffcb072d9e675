# The package's public names, a line each. Type checkers and `__init__.py` both read this list.

from . import models as models
from .analysis.agreement import agreement as agreement
from .analysis.audit import JudgeAudit as JudgeAudit
from .analysis.audit import audit_judges as audit_judges
from .analysis.calibration import held_out_gold as held_out_gold
from .analysis.comparison import compare as compare
from .analysis.copiers import count_copiers_once as count_copiers_once
from .analysis.effects import Effects as Effects
from .analysis.effects import effects as effects
from .analysis.membership import Membership as Membership
from .analysis.membership import infer_subpopulations as infer_subpopulations
from .analysis.permutation import permutation_test as permutation_test
from .analysis.rates import rates as rates
from .data.reading.gold_file import read_gold as read_gold
from .data.reading.read import read as read
from .data.synthetic import simulate as simulate
from .errors import ConvergenceWarning as ConvergenceWarning
from .errors import DataError as DataError
from .fitting import fit as fit
from .language.block import Block as Block
from .language.distributions import Bernoulli as Bernoulli
from .language.distributions import Categorical as Categorical
from .language.distributions import Exactly as Exactly
from .language.distributions import Where as Where
from .language.distributions import mixture as mixture
from .language.distributions import ordered_logistic as ordered_logistic
from .language.priors import LogisticNormal as LogisticNormal
from .language.priors import LogitNormal as LogitNormal
from .language.priors import SymmetricDirichlet as SymmetricDirichlet
from .models import Bcc as Bcc
from .models import CoupledNutmeg as CoupledNutmeg
from .models import DawidSkene as DawidSkene
from .models import GradedNutmeg as GradedNutmeg
from .models import HierarchicalNutmeg as HierarchicalNutmeg
from .models import Lfc as Lfc
from .models import Mace as Mace
from .models import MajorityVote as MajorityVote
from .models import Model as Model
from .models import Nutmeg as Nutmeg
from .report.analysis import Analysis as Analysis
from .report.analysis import analyze as analyze
from .results.result import Result as Result
from .results.storage import load as load
from .standalone import block as block

__version__: str
