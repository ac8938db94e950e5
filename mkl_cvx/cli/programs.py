"""From the options about stage one to a program or a method."""

from argparse import Namespace

from mkl_cvx.learn import TwoStage
from mkl_cvx.model import L1, L2, Hinge, Program, Squared

PENALTIES = {"l2": L2, "l1": L1}


def program_for(penalty: str, lam: float, args: Namespace) -> Program:
    """The program that the estimators mean by the name of a penalty."""
    loss = Squared() if args.regression else Hinge()
    return Program(loss, PENALTIES[penalty](lam), nonneg=not args.signed)


def signed_methods(names: list[str], args: Namespace) -> dict[str, TwoStage]:
    """Those of the methods that can take negative weights, in that form. Their lam is tuned."""
    if not (penalties := [name for name in names if name in PENALTIES]):
        raise ValueError("--signed applies to the methods l2 and l1; choose one of them.")
    return {f"{name} signed": TwoStage(program_for(name, 1.0, args)) for name in penalties}
