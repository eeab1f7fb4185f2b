"""Compare two palms, or two backs: python examples/compare.py A B"""

import sys

import thenar

result = thenar.match(sys.argv[1], sys.argv[2])
print(f"score {result.score:.3f}")
if rate := result.false_match_rate:
    limit = "at most" if rate.is_bound else "about"
    print(f"strangers who score as high: {limit} {rate.value:.1e}, among {rate.population}")
