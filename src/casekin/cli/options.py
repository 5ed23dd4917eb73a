"""Options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Option

IndexOption = Annotated[
    Path | None,
    Option("--index", metavar="DIR", help="By default $CASEKIN_INDEX, or ./casekin-index."),
]
JsonOption = Annotated[bool, Option("--json", help="Print JSON.")]
ModelOption = Annotated[
    Path | None, Option(metavar="PATH", help="A model folder, or your own ONNX encoder.")
]
WhereOption = Annotated[
    list[str] | None,
    Option(metavar="COLUMN=VALUE", help="Keep only such images; != leaves them out. Repeats."),
]
PositiveOption = Annotated[
    str | None,
    Option(metavar="LABEL", help="The label that must not be missed; by default malignant."),
]
IdentifyOption = Annotated[
    bool, Option("--identify", help="Show paths and patient IDs in the sheet or report.")
]
