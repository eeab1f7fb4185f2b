"""One scale for pairs whose scores have different ones: palms and backs, old templates and new."""

import numpy as np

from thenar.calibration.compare import Rates
from thenar.calibration.conditions import Doubles

# Past the rarest rate that a calibration states, strangers are taken to grow ten times rarer with
# each this many of their standard deviations.
_DEVIATIONS_PER_DECADE = 1.2


def rarities(rates: Rates) -> Doubles:
    """One pair of strangers in ten to this power would score as high.

    Where the rate is only a bound this is a guess, which serves to order pairs and is never stated.
    """
    beyond = rates.is_bound * rates.standardised / _DEVIATIONS_PER_DECADE
    return np.maximum(-np.log10(rates.values), beyond)
