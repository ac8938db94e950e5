"""Check the reference optima at lam = 0.01. They are for KEEL's copies of the sets."""

import sys

import numpy as np

import mkl_cvx as mkl
from common import grams, parser, show

# (data, rows, kernels on single columns too): the optima for L2 and for L1.
PLAIN = {
    ("sonar", 208, False): (0.94991260, 0.95805369),
    ("sonar", 208, True): (0.81376268, 0.82696954),
    ("pima", 200, True): (0.85196115, 0.85789691),
    ("pima", 768, False): (0.93580695, 0.94050438),
    ("pima", 768, True): (0.87441843, 0.88061974),
    ("vehicle", 846, False): (0.92951669, 0.93067509),
}


def checks(folder):
    """Each check's label, solution, reference, and the tolerance that its digits allow."""
    L2, L1 = mkl.Program(penalty=mkl.L2(0.01)), mkl.Program(penalty=mkl.L1(0.01))
    for spec, references in PLAIN.items():
        space = mkl.KSpace.from_grams(*grams(*spec, folder))
        for program, reference in zip((L2, L1), references, strict=True):
            label = f"{spec[0]} {spec[1]} x {space.n_kernels}, {program.penalty}"
            yield label, mkl.solve(program, space), reference, 1e-7
    space = mkl.KSpace.from_grams(*grams("pima", 100, False, folder))
    given = space.weighted(np.linspace(0.1, 1, 100))
    yield "pima 100 x 13, plain", mkl.solve(L2, space), 0.93764662, 1e-7
    yield "pima 100 x 13, given w", mkl.solve(L2, given), 0.95616862, 1e-7
    yield "pima 100 x 13, alternating", mkl.solve_weighted(L2, space), 0.896055, 1e-6
    yield "pima 100 x 13, lifted", mkl.solve_weighted(L2, space, "lifted"), 0.89065164, 1e-7


def main():
    rows = [
        {
            "program": label,
            "objective": f"{solution.objective:.8f}",
            "reference": reference,
            "status": solution.status,
            "met": abs(solution.objective - reference) <= tolerance,
        }
        for label, solution, reference, tolerance in checks(parser(__doc__).parse_args().data)
    ]
    show(rows, "Reference optima")
    sys.exit(not all(row["met"] for row in rows))


if __name__ == "__main__":
    main()
