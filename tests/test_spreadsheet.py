import csv
import gzip
import math

import numpy as np
import openpyxl
import pandas as pd
import pytest

import sampinf as si
from sampinf.formats import spreadsheet
from sampinf.formats.spreadsheet import write_table

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "\r=1", "-1e3*cmd"]
HARMLESS = ["-1.5", "+3", "-1e-07", "-1,5", "-", "+", ">=7.5", 'a,"b"', "x;=1", "two\nlines", "é", "#N/A", "01"]
BLOCKS = [dict, pd.DataFrame, lambda columns: pd.DataFrame(columns, dtype="category")]


def read(path, **options):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.reader(file, **options))


@pytest.mark.parametrize("block", BLOCKS)
@pytest.mark.parametrize(("name", "separator"), [("t.csv", ","), ("t.TSV", "\t")])
def test_only_formulas_are_changed(tmp_path, block, name, separator):
    texts = FORMULAS + HARMLESS
    write_table([block({"=name": texts, "b": texts[::-1], "number": [-1.5] * len(texts)})] * 2, tmp_path / name)
    header, *rows = read(tmp_path / name, delimiter=separator)
    expected = ["'" + text for text in FORMULAS] + HARMLESS
    assert header == ["'=name", "b", "number"]
    assert rows == [[first, second, "-1.5"] for first, second in zip(expected, expected[::-1], strict=True)] * 2


@pytest.mark.parametrize("block", BLOCKS)
def test_a_sheet_holds_text_as_text_and_numbers_as_numbers(tmp_path, block):
    texts = ["=1+1", "#N/A", "01"]
    write_table([block({"=name": texts, "number": [-1.5, math.nan, -math.inf]})], tmp_path / "t.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [(text, "s") for text in ["=name", *texts]]
    assert [cell.value for cell in sheet["B"]] == ["number", -1.5, None, "-inf"]


def test_gaps_are_empty_and_numbers_keep_every_digit(tmp_path):
    frame = pd.DataFrame({"a": ["x", None], "b": [math.nan, 0.1 + 0.2], "c": [None, None], "d": [1, "=A1"]})
    frame["e"] = pd.Categorical([None, "y"])
    write_table([frame, frame[:0]], tmp_path / "t.csv")
    assert read(tmp_path / "t.csv")[1:] == [["x", "", "", "1", ""], ["", "0.30000000000000004", "", "'=A1", "y"]]


def test_many_categorical_columns_stay_in_their_places(tmp_path):
    codes = np.random.default_rng(0).integers(7, size=(500, 12))
    write_table([pd.DataFrame(codes).astype("category")], tmp_path / "t.csv.gz")
    with gzip.open(tmp_path / "t.csv.gz") as file:
        assert np.array_equal(pd.read_csv(file), codes)


def test_parquet_keeps_values_across_blocks(tmp_path):
    write_table([{"a": [None], "b": [-1.5]}, {"a": ["=1"], "b": [2.0]}], tmp_path / "t.parquet")
    frame = pd.read_parquet(tmp_path / "t.parquet")
    assert frame.fillna("").values.tolist() == [["", -1.5], ["=1", 2.0]]


def test_standard_output_gets_csv(capsys):
    write_table([{"a": np.array([0.5])}])
    assert capsys.readouterr().out == "a\n0.5\n"


@pytest.mark.parametrize(
    ("name", "cells", "cause"),
    [("t.xlsx", [1, 2, 3], "a sheet holds"), ("t.xlsx", ["\x00"], "cannot hold"), ("t.doc", [1], "must end in")],
)
def test_a_table_that_cannot_be_written_leaves_the_old_file(tmp_path, monkeypatch, name, cells, cause):
    monkeypatch.setattr(spreadsheet, "XLSX_ROWS", 3)
    (tmp_path / name).write_text("old")
    with pytest.raises(si.FormatError, match=cause):
        write_table([{"a": cells}], tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
