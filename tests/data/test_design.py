import numpy as np
import pandas as pd
import pytest

from infotide.data import load_table, read_design


def table(names):
    names = names.split() if isinstance(names, str) else names
    return pd.DataFrame(np.ones((1, len(names))), ["g"], names)


def by_column(design, field):
    return design.samples.sort_index()[field].tolist()


@pytest.mark.parametrize(
    ("names", "times", "unit"),
    [
        ("alpha_14 alpha_0 alpha_7", [14, 0, 7], ""),
        ("cdc15_10 cdc15_30", [10, 30], ""),
        ("12M 18M 6M", [12, 18, 6], "M"),
        ("0 15min 1hour 6hours", [0, 0.25, 1, 6], "h"),
        ("30m 1h 2h 1h30min", [0.5, 1, 2, 1.5], "h"),
        ("ZT4 ZT20 ZT0", [4, 20, 0], "h"),
        ("t0 t0,5 t11,5", [0, 0.5, 11.5], ""),
        ("-30min 0min 30min", [-30, 0, 30], "min"),
        ("D1 D2 D3", [1, 2, 3], "d"),
        ("X0 X7 X14", [0, 7, 14], ""),
        ("T47D_0h T47D_6h", [0, 6], "h"),
        ("p53_0 p53_5 p53_10", [0, 5, 10], ""),
        ("GSM100001_4h GSM100002_0h", [4, 0], "h"),
        ("20m 20m 30m", [20, 20, 30], "m"),
        ("/a/0h_a.bam /a/0h_b.bam /a/2h_a.sorted.bam", [0, 0, 2], "h"),
        ("0 1e3 1e+04 2.5e-01", [0, 1000, 10000, 0.25], ""),
        ("wt_0 wt_1e+05 wt_50", [0, 100000, 50], ""),
        ("0p5h 1h 2h", [0.5, 1, 2], "h"),
        ("00:00 04:30 12:00", [0, 4.5, 12], "h"),
        ("X0 X0.1 X15 X15.1", [0, 0, 15, 15], ""),
        ("wt.0.1 wt.0.2 wt.15.1 wt.15.2", [0, 0, 15, 15], ""),
        ("0 0.5 1 1.5", [0, 0.5, 1, 1.5], ""),
        ("0 0.1 0.2 1", [0, 0.1, 0.2, 1], ""),
        ("0_a 0_b 5_a 5_b", [0, 0, 5, 5], ""),
    ],
)
def test_times_in_names(names, times, unit):
    design = read_design(table(names))
    assert (by_column(design, "time"), design.unit, len(design.conditions)) == (times, unit, 1)
    assert design.samples["time"].is_monotonic_increasing


@pytest.mark.parametrize(
    "form",
    ["{c}_{t}_r{r}", "{c}_ZT{t}_{r}", "{c}_{t}_{r}", "rep{r}.{t}h.{c}", "{c} day {t} rep {r}"],
)
@pytest.mark.parametrize("conditions", [("wt", "mut"), ("S2", "S3"), ("cdc15", "cdc28")])
def test_conditions_and_replicates_in_names(form, conditions):
    cells = [(c, t, r) for c in conditions for t in (0, 4, 12) for r in "12"]
    design = read_design(table([form.format(c=c, t=t, r=r) for c, t, r in cells]))
    fields = (by_column(design, field) for field in ("condition", "time", "replicate"))
    assert list(zip(*fields, strict=True)) == cells


@pytest.mark.parametrize(
    "names",
    [
        "GSM77299 GSM77298 GSM77305",
        "GSM1234 GSM1235 GSM1236",
        "GSM101 GSM95 GSM340",
        "SRR1 SRR2 SRR3",
        "lane_101 lane_102 lane_103",
        "A549 HeLa MCF7 K562",
        "S10 S2 S1",
        "HBR_1 HBR_2 UHR_1 UHR_2",
        "start mid end",
        "a_7002 a_7025",
        "2020-01-01 2020-01-05 2020-02-01",
    ],
)
def test_names_without_times_are_equal_steps_in_file_order(names):
    design = read_design(table(names))
    assert not design.timed
    assert design.samples["sample"].tolist() == names.split()
    assert "equal steps" in str(design)


@pytest.mark.parametrize("stray", ["score", "GC50"])
def test_a_column_that_does_not_fit_is_used_only_if_asked_for(stray):
    data = table(f"t0 {stray} t10 t20")
    design = read_design(data)
    assert design.samples["sample"].tolist() == ["t0", "t10", "t20"]
    assert stray in design.notes[0]
    assert len(read_design(data, columns="*").samples) == 4
    assert by_column(read_design(data, times="1,2,4"), "time") == [1, 2, 4]


@pytest.mark.parametrize(
    ("samples", "summaries"),
    [
        ("t0 t5 t10", "sd_t0"),
        ("0h_1 0h_2 2h_1 2h_2", "FC_2h padj_2h"),
        ("0h_r1 0h_r2 2h_r1 2h_r2", "0h_mean 2h_mean 0h_SD 2h_SD"),
        ("mean_0h mean_2h", "sem_0h sem_2h"),
        ("LD_0h LD_2h SD_0h SD_2h", ""),
    ],
)
def test_summaries_of_samples_are_not_samples(samples, summaries):
    design = read_design(table(f"{samples} {summaries}"))
    assert by_column(design, "sample") == samples.split()
    assert all(name in design.notes[0] for name in summaries.split())


def test_equal_times_are_replicates_unless_names_give_conditions():
    assert len(read_design(table("a b c d"), times=[0, 0, "1h", "60min"]).points) == 2
    assert len(read_design(table("wt_0 wt_5 ko_0 ko_5"), times="0,1,0,1").points) == 4


@pytest.mark.parametrize(
    ("names", "options", "cause"),
    [
        ("1d 1w 1M", {}, "minutes or months"),
        ("5 10min 1h", {}, "no unit"),
        ("pre 10min 20min", {}, "'pre' has none"),
        ("E10.5 E14.5 P0 P7", {}, "one clock"),
        ("a b", {"times": "E18,P1"}, "one clock"),
        ("a b c", {"times": "0,1"}, "2 times for 3 columns"),
        ("a b", {"times": "0,soon"}, "'soon' is not a time"),
        ("a b", {"columns": "x*"}, "No column matches"),
        ("a b", {"time_column": "t"}, "--samples"),
        ("a b", {"times": "0,1", "samples": "s.csv"}, "not both"),
    ],
)
def test_what_is_ambiguous_is_asked_for(names, options, cause):
    with pytest.raises(ValueError, match=cause):
        read_design(table(names), **options)


def test_case_parts_conditions_only_if_each_is_a_whole_course():
    assert read_design(table("WT_0h wt_1h wt_2h")).conditions == ["wt"]
    assert read_design(table("AA_0h AA_1h aa_0h aa_1h")).conditions == ["AA", "aa"]


@pytest.mark.parametrize(
    ("rows", "genes"),
    [
        (pd.Index(["0h", "2h", "4h"]), ["Actb", "Myc"]),
        (pd.Index(["0h", "2h", "4h"]), ["g1", "g2", "g3", "g4"]),
        (pd.Index([0, 50, 100, 0, 50, 100], name="Time"), ["G1", "G2", "G3"]),
        (pd.Index(["GSM1", "GSM2"]), ["g1", "g2", "g3"]),
        (pd.RangeIndex(1, 31), [f"{letter}DC1" for letter in "ABCDEFGHIJKLMN"]),
    ],
)
def test_a_transposed_table_is_refused_and_either_cure_works(rows, genes):
    frame = pd.DataFrame(1.0, rows, genes)
    with pytest.raises(ValueError, match="--transpose"):
        read_design(frame)
    assert len(read_design(frame, columns="*").samples) == len(genes)
    turned = load_table(frame, transpose=True)
    assert turned.values.index.tolist() == genes
    assert read_design(turned).timed == str(rows[0]).startswith("0")


def test_numeric_ids_under_a_header_of_times_are_genes():
    assert read_design(pd.DataFrame(1.0, pd.Index([7157, 672, 1], name="Time"), [0, 5, 9])).timed


SHEET = "sample,time,condition\na,0,wt\nb,1.5,wt\nc,0,ko\nd,1.5,ko\n"


@pytest.fixture
def from_sheet(tmp_path):
    def from_sheet(text, **options):
        (tmp_path / "sheet.csv").write_text(text)
        return read_design(table("d b a c"), tmp_path / "sheet.csv", **options)

    return from_sheet


@pytest.mark.parametrize(
    "text",
    [
        SHEET,
        "Samples of June\n\n" + SHEET.replace(",", ";").replace(".", ","),
        SHEET.replace("sample,", "").replace(",", " "),
        SHEET.replace("time,condition", "Time (h),Genotype").replace("a,0,wt", "A.bam,0,WT"),
        SHEET.replace("1.5", "1:30"),
        SHEET.replace("condition\n", "condition\n,h,-\n") + "Total,3,\n",
        "strain,id,hour\nko,d,1.5\nwt,a,0\nwt,b,1.5\nko,c,0\n",
    ],
)
def test_a_sheet_is_matched_by_name_however_it_was_saved(from_sheet, text):
    samples = from_sheet(text).samples[["sample", "condition", "time"]]
    assert samples.to_numpy().tolist() == [
        *(["c", "ko", 0], ["d", "ko", 1.5], ["a", "wt", 0], ["b", "wt", 1.5])
    ]


def test_an_unknown_grouping_is_never_averaged_unasked(from_sheet):
    text = SHEET.replace("time,condition", "when,soil")
    with pytest.raises(ValueError, match="--time-column"):
        from_sheet(text)
    with pytest.raises(ValueError, match="'soil' tells samples"):
        from_sheet(text, time_column="when")
    assert len(from_sheet(text, time_column="when", condition_column="soil").points) == 4
    assert len(from_sheet(text, time_column="when", condition_column="none").points) == 2


def test_a_sheet_of_times_alone_keeps_the_conditions_in_the_names():
    names = ["wt_0", "wt_5", "ko_0", "ko_5"]
    sheet = pd.DataFrame({"time": [0, 1, 0, 1]}, names)
    assert read_design(table(names), sheet).conditions == ["ko", "wt"]
    assert len(read_design(table(names), sheet, condition_column="none").points) == 2


def test_a_sheet_selects_columns_and_may_be_a_frame():
    sheet = pd.DataFrame({"minute": [5, 0]}, ["b", "a"])
    design = read_design(table("a b c"), sheet)
    assert (by_column(design, "time"), design.unit) == ([0, 5], "min")
    assert "'c'" in design.notes[0]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (SHEET + "e,3,wt\n", "no sample 'e'"),
        (SHEET.replace(",0,", ",E18,").replace("1.5", "P0"), "one clock"),
        (SHEET + "a,3,wt\n", "'a' is listed twice"),
        (SHEET.replace("a,0", "a,"), "no time for 'a'"),
        (SHEET.replace("a,0,wt", "a,0,"), "no condition for 'a'"),
        (SHEET.partition("\n")[2], "no header"),
        ("sample,time\nx,1\n", "sample names"),
    ],
)
def test_a_bad_sheet_is_refused(from_sheet, text, cause):
    with pytest.raises(ValueError, match=cause):
        from_sheet(text)


def test_the_fission_sheet_agrees_with_the_names(data_dir):
    counts = data_dir / "fission/counts.tsv.gz"
    named, listed = read_design(counts), read_design(counts, data_dir / "fission/samples.tsv")
    fields = ["sample", "condition", "time"]
    pd.testing.assert_frame_equal(named.samples[fields], listed.samples[fields])
    assert str(listed).endswith("wt: 6 times (0, 15, 30, 60, 120, 180 min); 3 replicates")
