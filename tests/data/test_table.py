import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from infotide import read_table
from infotide.data import (
    _body,
    _layout,
    _text,
    find_listed,
    load_table,
    read_design,
    read_gene_sets,
    write_table,
)

CLEAN = "gene\tt0\tt5\tt10\nGé1\t1.5\t0\t-2.25\n007\tNA\t3\t1234.5\nNA\t4\t5\t6\n"
EXPECTED = pd.DataFrame(
    [[1.5, 0, -2.25], [np.nan, 3, 1234.5], [4, 5, 6]],
    pd.Index(["Gé1", "007", "NA"], name="gene"),
    ["t0", "t5", "t10"],
    dtype=float,
)


@pytest.fixture
def save(tmp_path):
    def save(content, name="table.txt"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return save


def zipped(data, names=("table.tsv",)):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, data)
    return buffer.getvalue()


SAME_TABLE = {
    "commas": CLEAN.replace("\t", ","),
    "commas and spaces": CLEAN.replace("\t", ", "),
    "spaces": CLEAN.replace("\t", "   "),
    "decimal commas": CLEAN.replace("\t", ";").replace(".", ","),
    "thousands": CLEAN.replace("1234", "1,234"),
    "thousands with spaces": CLEAN.replace("1234", "1\xa0234"),
    "full-width digits": CLEAN.replace("34", "\uff13\uff14"),
    "typeset minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "title": "Heat shock, run 2\n\n" + CLEAN,
    "padded title": "Heat shock,,,\n,,,\n" + CLEAN.replace("\t", ","),
    "title over spaces": "A title of rather more words than columns\n" + CLEAN.replace("\t", " "),
    "comments": "# made\tby\ta\tscript\n" + CLEAN + "# the end\n",
    "many comments": "# a setting\n\n" * 200 + CLEAN,
    "groups over the header": "\tearly\t\tlate\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\t\t\t\n\n"),
    "empty last column": CLEAN.replace("\n", "\t\n"),
    "empty first column": "".join("\t" + line for line in CLEAN.splitlines(keepends=True)),
    "quotes": '"' + CLEAN.replace("\t", '","').replace("\n", '"\n"')[:-1],
    "header one short": CLEAN.removeprefix("gene\t"),
    "R with spaces": CLEAN.removeprefix("gene\t").replace("\t", " "),
    "row numbers": ",gene,t0,t5,t10\n1,Gé1,1.5,0,-2.25\n2,007,,3,1234.5\n3,NA,4,5,6\n",
    "ids last": "t0,t5,t10,gene\n1.5,0,-2.25,Gé1\n,3,1234.5,007\n4,5,6,NA\n",
    "summaries": CLEAN + "__no_feature\t1\t2\t3\nTotal\t1\t2\t3\n",
    "weights": CLEAN.replace("t10\n", "t10\nEWEIGHT\t1\t1\t1\n"),
    "GCT 1.2": "#1.2\n3\t3\ngene\tx\tt0\tt5\tt10\n"
    "Gé1\t1\t1.5\t0\t-2.25\n007\t2\t\t3\t1234.5\nNA\t3\t4\t5\t6\n",
    "GCT 1.3": "#1.3\n3\t3\t0\t1\n" + CLEAN.replace("t10\n", "t10\ndose\t1\t2\t3\n"),
    "GEO": f"!Series_title\tx\n!series_matrix_table_begin\n{CLEAN}!series_matrix_table_end\n",
    **{f"gap {gap}": CLEAN.replace("\tNA", f"\t{gap}") for gap in ("", "#N/A", "Null", " nan ")},
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_the_way_a_file_was_saved_changes_nothing(save, content):
    pd.testing.assert_frame_equal(read_table(save(content)), EXPECTED)


@pytest.mark.parametrize(
    ("ending", "pack"),
    [("gz", gzip.compress), ("BZ2", bz2.compress), ("xz", lzma.compress), ("zip", zipped)],
)
def test_compressed_text_is_read_and_damage_is_reported(save, ending, pack):
    packed = pack(CLEAN.encode())
    pd.testing.assert_frame_equal(read_table(save(packed, f"t.tsv.{ending}")), EXPECTED)
    with pytest.raises(ValueError, match="damaged"):
        read_table(save(packed[:-20], f"t.tsv.{ending}"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("word", ["µM", "37°C", "±", "Müller", "“x”", "ÄÖÜ"])
def test_a_few_symbols_are_never_garbled(save, word, encoding):
    table = read_table(save(f"{word};t0;t5\n{word};1;2\n<b>;3;?\n".encode(encoding)))
    assert (table.index.name, table.index[0]) == (word, word)


def test_three_decimals_are_no_thousands(save):
    table = read_table(save("gene,entrez,a,b\ng1,7,1.200,5.000\ng2,9,7.125,0\n"))
    assert table.to_numpy().tolist() == [[1.2, 5], [7.125, 0]]


def test_a_frame_loses_its_tallies_as_a_file_does():
    frame = pd.DataFrame({"t0": [1, 9, 2], "t1": 3}, ["a", "__no_feature", "Total"])
    assert load_table(frame).values.index.tolist() == ["a", "Total"]


@pytest.mark.parametrize("text", ["a\nC\n", "Gene\na\n\nc", "p;id\n0,5;a\n0,1;c\n", "a, c\n"])
def test_gene_lists(save, text):
    notes = []
    assert find_listed(save(text), pd.DataFrame(index=[*"abc"]), notes).tolist() == [
        True,
        False,
        True,
    ]
    assert not notes


def test_listed_genes_are_found_by_symbol_or_version_and_exactly_if_they_can_be():
    table = pd.DataFrame({"symbol": ["dl", "Dl", "Myc"]}, ["ENSG01.2", "ENSG02.1", "ENSG03.7"])
    for genes in ["Dl", "MYC"], ["ENSG02", "ensg03.6"]:
        assert find_listed(genes, table, []).tolist() == [False, True, True]


def test_workbooks(tmp_path):
    path = tmp_path / "t.xlsx"
    with pd.ExcelWriter(path, engine="xlsxwriter") as writer:
        pd.Series(["Exported", "in June"]).to_excel(writer, sheet_name="cover", index=False)
        EXPECTED.to_excel(writer, sheet_name="first", startrow=2, startcol=1)
        (2 * EXPECTED).to_excel(writer, sheet_name="second")
    pd.testing.assert_frame_equal(read_table(path), EXPECTED)
    pd.testing.assert_frame_equal(read_table(path, "second"), 2 * EXPECTED)
    assert "'second'" in load_table(path).notes[0]
    with pytest.raises(ValueError, match="no sheet 'third'"):
        read_table(path, "third")


def test_parquet_and_frames_with_ids_in_the_index_or_a_column(tmp_path, save):
    pytest.importorskip("pyarrow")
    for frame in (EXPECTED, EXPECTED.reset_index()):
        frame.to_parquet(tmp_path / "t.parquet")
        pd.testing.assert_frame_equal(read_table(tmp_path / "t.parquet"), EXPECTED)
        pd.testing.assert_frame_equal(load_table(frame).values, EXPECTED)
    with pytest.raises(ValueError, match="damaged"):
        read_table(save(CLEAN, "t.parquet"))


def test_annotations_are_kept_as_typed_and_are_not_samples(save):
    text = "id,Chr,Start,End,Strand,a,b,symbol\ng1,1,10,20,-,5,6,NA\ng2,2,30,40,+,7,8,Myc\n"
    table = load_table(save(text))
    assert list(table.values) == ["a", "b"]
    assert table.annotations.loc["g1"].tolist() == [1, 10, 20, "-", "NA"]


def test_samples_may_be_called_start_and_end(save):
    assert read_table(save("id,start,mid,end\ng1,1,2,3\n")).shape == (1, 3)


def test_repeated_ids_and_names_are_kept_and_reported(save):
    table = load_table(save("id,20m,20m\na,1,2\na,3,4\n"))
    assert table.values.to_numpy().tolist() == [[1, 2], [3, 4]]
    assert list(table.values) == ["20m", "20m"]
    assert "share 1 id ('a')" in table.merge_repeats("keep").notes[0]


LONG = "gene,a,b\n" + "".join(f"g{i},{i},2\n" for i in range(200))
BAD = {
    "title\n" + CLEAN.replace("\t3\t", "\tlow\t"): "line 4, column 't5' holds 'low'",
    LONG + "last,oops,1\n": "line 202, column 'a' holds 'oops'",
    LONG + "last,1,2,3\n": "line 202",
    LONG.replace("g7,", '"g7,').replace("g150,", 'g150",'): "opens a quote",
    CLEAN.replace("\t3\t", "\tinf\t"): "gene '007' is infinite in column 't5'",
    CLEAN.replace("1.5", "1e2147483648"): "gene 'Gé1' is infinite",
    LONG + "x,1e2147483648,2\ny,1e2147483648a,2\n": "line 203",
    "g1,5,3,8\ng2,1,2,3\n": "no header",
    "t0,t5\n1.5,2\n3,4\n": "is a sample",
    "gene a b c\ng1 1 2 3\ng2 1 2\ng3 4 5 6\n": "line 3.*short",
    "gene\ta\tb\ng1\t1,234\t5\ng2\t7\t8\n": "thousands",
    "gene;a;b\ng1;1.234;5\ng2;7;8\n": "thousands",
    "gene\ta\tb\ng1\t1.200\t5\ng2\t7\t8\n": "thousands",
    "gene,a,b\n,1,2\n,3,4\n": "ids is empty",
    "gene,a,,b\ng1,1,2,3\n": "no name",
    "gene,a,b\n": "no rows",
    "gene,a\ng1,x\ng2,y\n": "no column holds numbers",
    "": "no table",
    "#1.3\n1\t2\nid\ta\tb\ng\t1\t2\n": "four whole numbers",
    "!Series_x\n!series_matrix_table_begin\nID\ta\n!series_matrix_table_end": "supplementary",
    "!Series_x\n!series_matrix_table_begin\nID\ta\ng\t1": "cut short",
    gzip.compress(CLEAN.encode(), mtime=0): "not text",
}


@pytest.mark.parametrize(("content", "cause"), BAD.items(), ids=BAD.values())
def test_a_bad_file_is_refused_with_its_name_and_the_cause(save, content, cause):
    with pytest.raises(ValueError, match=rf"table\.txt: .*{cause}"):
        read_table(save(content))


def test_an_archive_of_several_files_is_refused(save):
    with pytest.raises(ValueError, match="2 files"):
        read_table(save(zipped(CLEAN, ["a", "b"]), "t.zip"))


def test_an_interrupt_inside_pandas_is_not_blamed_on_the_file(save, monkeypatch):
    def interrupted(*args, **options):
        raise pd.errors.ParserError("C error: Calling read(nbytes) on source failed.")

    monkeypatch.setattr(pd, "read_csv", interrupted)
    with pytest.raises(KeyboardInterrupt):
        read_table(save(CLEAN))


def test_cutting_a_file_into_pieces_changes_nothing(save, monkeypatch):
    monkeypatch.setattr(_body, "_PIECE_BYTES_PER_COLUMN", 30)
    text = "gene;a;b\n" + "".join(f"g{i};{i};1,234\n" for i in range(200))
    table = read_table(save(text + "last;1;Null\n"))
    np.testing.assert_array_equal(table, [*([i, 1.234] for i in range(200)), [1, np.nan]])
    assert read_table(save(text + '"a' + "\nb" * 99 + '";1;2\n')).shape == (201, 2)
    for row in range(150, 160):
        with pytest.raises(ValueError, match=f"line {row + 2},"):
            read_table(save(text.replace(f"g{row};", f"g{row};7;")))


def test_size_limits(save, monkeypatch):
    packed = save(gzip.compress(LONG.encode()), "t.gz")
    monkeypatch.setattr(_text, "_UNCHECKED_BYTES", 100)
    assert len(read_table(packed)) == 200
    monkeypatch.setattr(_layout, "MAX_VALUES", 500)
    with pytest.raises(ValueError, match="500 values"):
        read_table(packed)
    monkeypatch.setattr(_text, "MAX_BYTES", 1000)
    with pytest.raises(ValueError, match="GiB"):
        read_table(packed)


@given(st.lists(st.sampled_from([*'\t,;"# \n\r-.', "g", "1", "t0", "NA", "e9", "#1.3", "TIME"])))
def test_any_text_gives_a_table_or_a_value_error(tmp_path, pieces):
    (tmp_path / "t.txt").write_text("".join(pieces))
    try:
        table = read_table(tmp_path / "t.txt")
    except ValueError:
        return
    assert (table.dtypes == "float64").all()


def test_awkward_ids_survive_writing_and_reading(tmp_path):
    ids = ["mt-Co1", "007", "NA", "1-Mar", "=A1", "'=A1", "-x", "@y", "<b>", 'a"b', '"q', "a\tb"]
    table = pd.DataFrame({"=t0": -1.5, "t1": 0.25}, pd.Index(ids, name="gene"))
    write_table(table, tmp_path / "t.tsv")
    lines = (tmp_path / "t.tsv").read_text().splitlines()
    assert [line.split("\t")[0] for line in lines[1:11]] == [
        *("mt-Co1", "007", "NA", "1-Mar", "'=A1", "''=A1", "'-x", "'@y", "<b>", 'a"b')
    ]
    assert lines[:2] == ["gene\t'=t0\tt1", "mt-Co1\t-1.5\t0.25"]
    pd.testing.assert_frame_equal(read_table(tmp_path / "t.tsv"), table)


@pytest.mark.parametrize("separator", "\t,")
def test_gene_sets(save, separator):
    text = "a\t\tg1\tg2\tg1\t\t\r\n\r\nb\tabout b\tg3\r\na\t\tg4\r\n".replace("\t", separator)
    sets = read_gene_sets(save(text.encode("utf-16")))
    assert sets == {"a": ["g1", "g2"], "b": ["g3"], "a (2)": ["g4"]}
    with pytest.raises(ValueError, match="no gene set"):
        read_gene_sets(save("g1\ng2\n"))


REAL = {
    "formats/GSE3431_first40_series_matrix.txt": (40, 36, "10000_at", 0.055618618),
    "formats/test_v1point2_n5x10.gct": (10, 5, "200814_at", 11.3819),
    "formats/test_p100.gct": (96, 96, "10011_DYRK_Y321_IYQY[+80]IQSR", 0.918157217),
    "formats/2010.diauxic.pcl": (6034, 7, "YPL026C", -0.01),
    "formats/spellman.cdt": (97, 60, "YKR091W", 0.1),
    "formats/featureCounts.txt.gz": (1378, 6, "U2", 0),
    "formats/salmon.merged.gene_counts.tsv.gz": (7989, 96, "Pt1G00010", 7),
    "formats/mfuzz_yeast.table.txt": (2951, 17, "YDR132C", 0.19),
    "formats/cyano.txt": (90, 5, "sll0617", 0),
    "formats/cglabrata_phosphate.xlsx": (15, 40, "CAGL0B02475g", 5.228736),
    "formats/sporulation-filtered.txt": (474, 7, "YAL025C", 1.163781),
    "spellman/combined.txt": (6178, 77, "YAL001C", 0.15),
    "cho/cho-384.tsv": (384, 17, "YDL179w", 185),
}


@pytest.mark.parametrize("name", REAL)
def test_real_files(data_dir, name):
    table = read_table(data_dir / name)
    assert (*table.shape, table.index[0], table.iat[0, 0]) == pytest.approx(REAL[name])


@pytest.mark.parametrize(
    ("header", "design"),
    [
        ("gene,A,B,C,D\nminutes,0,5,10,20", "4 times (0, 5, 10, 20 min)"),
        ("gene,A,B,C,D\nTime (h),0,0,30min,2", "3 times (0, 0.5, 2 h); 1 to 2 replicates"),
        ("gene,wt,wt,ko,ko\n,0,5,0,5", "ko: 2 times (0, 5)\nwt: 2 times (0, 5)"),
    ],
)
def test_a_row_of_times_under_the_header_is_no_gene(tmp_path, header, design):
    (path := tmp_path / "table.csv").write_text(f"{header}\na,1,2,3,4\nb,5,6,7,8\n")
    assert read_table(path).index.tolist() == ["a", "b"]
    assert str(read_design(path)) == design


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gene,0h,2h,4h\na,1,low,3\nb,1,bad,3\nc,1,2,3\n", "line 2, column '2h' holds 'low'"),
        ("gene,time,value\na,0,1\na,5,2\nb,0,3\nb,5,4\n", "Pivot"),
    ],
)
def test_a_table_that_would_lose_its_meaning_is_refused(tmp_path, text, cause):
    (path := tmp_path / "table.csv").write_text(text)
    with pytest.raises(ValueError, match=cause):
        read_table(path)
