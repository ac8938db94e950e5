"""How the text in a file is recognised: names of columns, numbers, spellings and gaps."""

import re
import unicodedata
from collections.abc import Collection, Hashable, Iterable
from fnmatch import fnmatchcase
from itertools import count
from operator import eq

# What R, pandas, Weka, SAS, SQL, spreadsheets and the cancer atlases write in place of a value.
BLANK = frozenset(
    {"", "?", ".", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "'--"}
    | {"[not available]", "[not applicable]", "[not evaluated]", "[unknown]"}
)
# What people write in place of a label. Some of these could be a class, so none goes unasked.
_NO_LABEL = re.compile(
    r"n ?a|nan|null|missing( data| value| label)?|unknown|unlabell?ed|no (data|label|value)"
    r"|not (available|applicable|evaluated|reported|known|recorded)"
)
_NO_VALUE = re.compile(r"\?+|-999+")
SPREADSHEET_ERRORS = frozenset({"#VALUE!", "#REF!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!"})
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
# A number as some locale or spreadsheet writes it: 1,5  1 234  12%  $3  (4)  2.8 kg.
_DRESSED_NUMBER = re.compile(r"\W{0,3}\d[\d.,'\s]*(?:[eE][-+]?\d+)?\D{0,4}")
_BOUND = re.compile(r"^[<>\u2264\u2265]|\+$")


def is_number(cell: str) -> bool:
    """Whether the text is a plain number, with either decimal mark."""
    return _NUMBER.fullmatch(cell) is not None


def are_quantities(words: Collection[str]) -> bool:
    """Whether most words are numbers in a form that is not read, such as 1,5 or 2.8 kg.

    They have one unit at most. 1st, 2nd and 3rd are categories, and so are <40 and 60+.
    """
    found = [word for word in words if _DRESSED_NUMBER.fullmatch(word) and not _BOUND.search(word)]
    units = {re.sub(r"[eE][-+]?\d|[\W\d]", "", word) for word in found}
    return len(found) > len(words) / 2 and len(units) == 1


def is_value(cell: str) -> bool:
    """Whether the text is a number, or a mark such as NaN in the place of one."""
    return is_number(cell) or cell.casefold() in BLANK


def says_missing(label: str) -> bool:
    """Whether a label says that there is none, as "[Not Available]", "unknown" and -999 do."""
    text = spelling(label)
    words = re.sub(r"[\s_./-]+", " ", text).strip("[]()<>#*' ")
    marked = text in BLANK or text.upper() in SPREADSHEET_ERRORS
    return marked or bool(_NO_VALUE.fullmatch(text) or _NO_LABEL.fullmatch(words))


def is_counting(names: Collection[str]) -> bool:
    """Whether the names only number things: 0, 1, ... as pandas does, or 1, 2, ... as R does."""
    return len(names) > 1 and any(all(map(eq, names, map(str, count(k)))) for k in (0, 1))


def spelling(cell: object) -> str:
    """One form for the ways of writing a category: TRUE and True, 1.0 and 1."""
    text = unicodedata.normalize("NFKC", str(cell)).strip().casefold().removesuffix(".")
    return re.sub(r"^([-+]?\d+)[.,]0*$", r"\1", text) if "." in text or "," in text else text


def spelled_apart(cells: Collection[str]) -> bool:
    """Whether trimmed cells all differ in their `spelling`. It is quick on a long list of IDs."""
    text = unicodedata.normalize("NFKC", "\0".join(cells)).casefold()
    spellings = map(spelling, cells) if "." in text or "," in text else text.split("\0")
    return len(set(spellings)) >= len(cells)


def as_known(cells: Iterable[Hashable], known: Iterable[Hashable]) -> list[Hashable]:
    """Each cell as the known category that it is, or else as the only one that it respells."""
    exact, loose = {str(name): name for name in known}, dict[str, list[Hashable]]()
    for name in exact.values():
        loose.setdefault(spelling(name), []).append(name)
    single = {text: names[0] for text, names in loose.items() if len(names) == 1}
    return [
        exact[str(cell)] if str(cell) in exact else single.get(spelling(cell), cell)
        for cell in cells
    ]


def matching(name: str, names: Collection[str]) -> str | None:
    """The name itself if present, else the only one that differs from it in case or encoding."""
    return name if name in names else all_matching([name], names)[0]


def all_matching(wanted: Iterable[str], names: Collection[str]) -> list[str | None]:
    """`matching` for thousands of names at once."""
    exact, folded = set(names), dict[str, str | None]()
    for name in exact:
        folded[name.casefold()] = None if name.casefold() in folded else name
    return [
        name if name in exact else folded.get(unicodedata.normalize("NFC", name).strip().casefold())
        for name in wanted
    ]


def selected(patterns: Iterable[str], names: Collection[str]) -> list[str]:
    """The names that the patterns pick. A pattern that is no name may hold *, ? and [...]."""
    found: list[str] = []
    for pattern in patterns:
        if (name := matching(pattern, names)) is not None:
            found.append(name)
        elif set(pattern) & set("*?["):
            found += [name for name in names if fnmatchcase(name.casefold(), pattern.casefold())]
    return list(dict.fromkeys(found))
