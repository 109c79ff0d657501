"""Write tables as a workbook in which text stays text."""

from collections.abc import Mapping
from datetime import datetime
from pathlib import Path

import pandas as pd

_SHEET_ROWS, _SHEET_COLUMNS = 2**20, 2**14


def write_workbook(tables: Mapping[str, pd.DataFrame], path: Path) -> None:
    """Write each table, with its index, as a sheet. Text goes into cells formatted as text."""
    import xlsxwriter

    options = {"strings_to_formulas": False, "strings_to_urls": False, "nan_inf_to_errors": True}
    if any(len(t) >= _SHEET_ROWS or t.shape[1] >= _SHEET_COLUMNS for t in tables.values()):
        raise ValueError("The tables are too large for a workbook. Use the .tsv files.")
    workbook = xlsxwriter.Workbook(path, options | {"constant_memory": True})
    workbook.set_properties({"created": datetime(2000, 1, 1)})  # so that a rerun is identical
    text, bold = workbook.add_format({"num_format": "@"}), workbook.add_format({"bold": True})
    for name, table in tables.items():
        table = table.reset_index(allow_duplicates=True)
        sheet = workbook.add_worksheet(name)
        sheet.freeze_panes(1, 1)
        for column, label in enumerate(table.columns):
            sheet.write_string(0, column, str(label), bold)
        for row, cells in enumerate(table.to_numpy(object, na_value=None).tolist(), 1):
            for column, cell in enumerate(cells):
                if isinstance(cell, str):
                    sheet.write_string(row, column, cell, text)
                elif cell is not None:
                    sheet.write(row, column, cell)
    try:
        workbook.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise error.args[0] from None  # the OSError that it wraps
