"""What a model of your own is made from. docs/own-model.md shows how."""

from .checks import check_choice, check_count, check_flag, check_share, print_settings
from .core.declaring.records import finding, option, per_row, record
from .core.fit import Statistic
from .core.fitting import fitting
from .core.folds import Folds
from .core.inference.coefficients import CoefficientTable
from .core.inference.regression import RegressionFit, RegressionSpec
from .core.response import Classes, Numbers, Response
from .core.spec import Host
from .core.training import Table, Training
from .formula import Frame
from .render.exhibits import Exhibit, Exhibits
from .render.printed_tables import frame_block
from .render.summary import Summary

__all__ = [
    "Classes", "CoefficientTable", "Exhibit", "Exhibits", "Folds", "Frame", "Host", "Numbers",
    "RegressionFit", "RegressionSpec", "Response", "Statistic", "Summary", "Table", "Training",
    "check_choice", "check_count", "check_flag", "check_share", "finding", "fitting", "frame_block",
    "option", "per_row", "print_settings", "record",
]  # fmt: skip
