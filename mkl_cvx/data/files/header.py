"""Signs that the row which was taken for a header is data, and the first sample would be lost."""

from dataclasses import dataclass

from mkl_cvx.data.files.cells import Column
from mkl_cvx.data.files.formats import File
from mkl_cvx.data.files.layout import Layout, header_hint
from mkl_cvx.data.files.names import is_counting, is_number
from mkl_cvx.data.points import Schema


@dataclass(frozen=True)
class Header:
    """The checks on a file's header. Each passes if the caller has said that there is one."""

    file: File
    layout: Layout

    def hint(self) -> str:
        """What to add to an error, if most of the names are numbers."""
        names = self.layout.names
        doubtful = self.layout.headed and sum(map(is_number, names)) > len(names) / 2
        return f" {header_hint(self.file)}" if doubtful else ""

    def refuse_numbers(self, whole_ones_pass: bool = False) -> None:
        """Whole numbers can be the names of columns, if the user has called one by its name."""
        names = self.layout.names
        numbers = all(map(is_number, names)) and not is_counting(names)
        self._refuse(numbers and not (whole_ones_pass and all(map(str.isdigit, names))))

    def refuse_point(self, names: list[str], schema: Schema) -> None:
        """Columns that go by position must not be headed by values that a model knows."""
        columns = zip(names, schema.kinds, schema.categories, strict=True)
        values = (
            is_number(name) if kind == "number" else name in map(str, known)
            for name, kind, known in columns
        )
        self._refuse(any(values) and not is_counting(names))

    def refuse_sequence(self, column: Column) -> None:
        """A name is one of the sequences if it has their letters, and half their length."""
        name, letters = column.name, set("".join(column.cells))
        long = 2 * len(name) >= min(map(len, column.cells))
        self._refuse(long and sum(letter in letters for letter in name) >= 0.8 * len(name))

    def refuse_repeats(self, column: Column) -> None:
        """The name of a column of words must not be among them."""
        if self.layout.headed and not self.file.how.header:
            column.reject(
                column.cells == column.name,
                "repeats the header; delete the row, or, if the header looks like data because "
                f"there is none, use {self.file.how.option('header', False)}",
            )

    def _refuse(self, is_data: bool) -> None:
        if is_data and self.layout.headed and self.file.how.header is None:
            raise ValueError(header_hint(self.file))
