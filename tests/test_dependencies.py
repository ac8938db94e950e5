"""The package requires what it imports, and nothing else."""

import re
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
IMPORT = re.compile(r"^ *(?:import (\w+)[\w.]*(?: as \w+)?(?:  #.*)?$|from (\w+)\S* import )", re.M)


def test_the_requirements_are_the_imports():
    extras = PROJECT["optional-dependencies"]
    requirements = PROJECT["dependencies"] + extras["files"] + extras["dask"]
    required = {re.match(r"[\w-]+", line)[0] for line in requirements}
    source = "\n".join(path.read_text(encoding="utf-8") for path in ROOT.glob("mkl_cvx/**/*.py"))
    imported = {"".join(names) for names in IMPORT.findall(source)} - sys.stdlib_module_names
    assert imported - {"mkl_cvx", "sklearn"} == required - {"scikit-learn"}
