"""How Sphinx builds the manual. The pages are plain Markdown, and the docstrings plain text."""

import importlib
import inspect
import re
from pathlib import Path

import mkl_cvx

project = "mkl_cvx"
author = "The mkl_cvx developers"
copyright = f"2026, {author}"
release = mkl_cvx.__version__

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "numpydoc"]
html_theme = "furo"
html_title = f"{project} {release}"
myst_heading_anchors = 4
smartquotes = False  # "auto" must be fit to paste

default_role = "py:obj"
autodoc_default_options = {"members": True, "member-order": "bysource"}
autodoc_inherit_docstrings = False  # a seam's methods are described once, on its base class
autodoc_typehints = "none"  # the docstrings give types with their shapes
autosummary_generate = False
numpydoc_show_class_members = False
numpydoc_class_members_toctree = False
toc_object_entries_show_parents = "hide"

# A paragraph of api.md that lists names, such as `mkl.solve`, or `mkl.plots.*` for a whole module.
NAMES = re.compile(r"(?<=\n\n)(?:`mkl\.[\w.*]+`,?\s)+")


def objects(paragraph):
    """The classes and functions that a list stands for, each under its shortest public name."""
    found = {}
    for path, name in re.findall(r"`mkl([\w.]*)\.([\w*]+)`", paragraph):
        module = importlib.import_module(f"mkl_cvx{path}")
        own = [k for k, v in vars(module).items() if inspect.getmodule(v) is module and k[0] != "_"]
        for member in getattr(module, "__all__", own) if name == "*" else [name]:
            if callable(value := getattr(module, member)):
                home = mkl_cvx if getattr(mkl_cvx, member, None) is value else module
                found[f"{home.__name__}.{member}"] = value
    return found


API = objects("".join(NAMES.findall(Path(__file__).with_name("api.md").read_text("utf-8"))))


def entry(name, value):
    """The directive for one object. A class shows what it inherits from our undocumented bases."""
    if not inspect.isclass(value):
        return f".. autofunction:: {name}\n"
    bases = value.__mro__[1:]
    listed = tuple(base for base in bases if base in API.values())
    known = {ancestor for base in listed for ancestor in base.__mro__}
    left_out = [b.__name__ for b in bases if b in known or not b.__module__.startswith("mkl_cvx")]
    shown = "   :show-inheritance:\n" if bases[0] in listed else ""
    return f".. autoclass:: {name}\n   :inherited-members: {', '.join(left_out)}\n{shown}"


def add_entries(app, page, source):
    """Replace each list of names in the API page by a table of them, and their docstrings."""

    def section(paragraph):
        found = objects(paragraph[0])
        table = ".. autosummary::\n   :signatures: none\n\n" + "".join(f"   ~{n}\n" for n in found)
        return "\n".join(["```{eval-rst}", table, *map(entry, found, found.values()), "```\n"])

    if page == "api":
        source[0] = NAMES.sub(section, source[0])


def add_navigation(app, page, source):
    """Build the side bar from the index: a group for each heading, of the pages linked below it."""
    if page == "index":
        for caption, text in re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", source[0], re.MULTILINE):
            pages = "\n".join(re.findall(r"^\| \[.*?\]\(([\w-]+)\.md\)", text, re.MULTILINE))
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```\n"


def protect_formulas(app, what, name, obj, options, lines):
    """Keep |x|, p* and trailing_ as they are written, which reStructuredText reads as markup."""
    markup = re.compile(r"(``.*?``|`.*?`)|([|*]|(?<=\S)_(?!\w))", re.DOTALL)
    text = markup.sub(lambda found: found[1] or "\\" + found[2], "\n".join(lines))
    code_below = None  # the indentation of the line that opened a block of code
    for k, escaped in enumerate(text.split("\n") if lines else []):
        line = lines[k].strip()
        depth = len(lines[k]) - len(lines[k].lstrip())
        if line and code_below is not None and depth <= code_below:
            code_below = None
        if code_below is None and not line.startswith((">>>", "...")):
            lines[k] = escaped
            code_below = depth if line.endswith("::") else None


def link_short_names(app, env, node, text):
    """Let a docstring refer to `Views` from any module."""
    target = node["reftarget"]
    full = [name for name in API if name.endswith(f".{target.partition('.')[0]}")]
    if node.get("refdomain") != "py" or len(full) != 1:
        return None
    target = f"{full[0].rpartition('.')[0]}.{target}"
    domain = env.get_domain("py")
    return domain.resolve_xref(env, node["refdoc"], app.builder, "obj", target, node, text)


def skip_plumbing(app, what, name, obj, skip, options):
    """Leave out scikit-learn's methods for routing metadata, and the fields of named tuples."""
    generated = re.fullmatch(r"set_\w+_request", name) or "Alias for field" in str(obj.__doc__)
    return True if generated else None


def setup(app):
    """Connect the functions above; formulas are protected before numpydoc reads them."""
    app.connect("source-read", add_navigation)
    app.connect("source-read", add_entries)
    app.connect("autodoc-process-docstring", protect_formulas, priority=100)
    app.connect("autodoc-skip-member", skip_plumbing)
    app.connect("missing-reference", link_short_names)
