# The public names. Type checkers read this file, and so does `__init__.py`.

from .analysis.comparison import compare as compare
from .analysis.crosschecking import crosscheck as crosscheck
from .analysis.reservation import reserve as reserve
from .analysis.rounding import round_units as round_units
from .analysis.verification import verify as verify
from .backends.exact import formulate as formulate
from .backends.penalty import Penalty as Penalty
from .data.errors import Error as Error
from .data.errors import InfeasibleError as InfeasibleError
from .data.errors import InputError as InputError
from .data.errors import SolverError as SolverError
from .data.forms import Factors as Factors
from .data.forms import LogUtility as LogUtility
from .data.forms import Matrix as Matrix
from .data.forms import Pairs as Pairs
from .economics.welfare import AlphaFair as AlphaFair
from .economics.welfare import Welfare as Welfare
from .evaluation.evaluating import evaluate as evaluate
from .files.loading import load as load
from .files.reading import read_table as read_table
from .learning.fitting import fit as fit
from .problems.assignment import Assignment as Assignment
from .problems.freelancing import Freelancing as Freelancing
from .problems.lending import Lending as Lending
from .problems.per import PER as PER
from .problems.pip import PIP as PIP
from .problems.replication import replicate as replicate
from .problems.tsm import TSM as TSM
from .report.figures import plot as plot
from .solution.solution import Solution as Solution
from .solving import solve as solve

__version__: str
