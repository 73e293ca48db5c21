"""One table, saved in many ways, is one series."""

import bz2
import gzip
import io
import lzma
import re
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxsemi import InputError, read_series

TIMES = pd.date_range("2022-03-11", periods=12, freq="13h", name="time")
VALUES = np.array([5.25, -3.5, 0, 1250.75, 7, 8.5, 2.25, -0.5, 4, 6.75, 9, 1.5])
FRAME = pd.DataFrame({"time": TIMES, "value": VALUES})
CSV = FRAME.to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = CSV.splitlines(keepends=True)
BODY = "".join(ROWS)

SAME = {
    "plain": CSV,
    "windows line ends": CSV.replace("\n", "\r\n"),
    "old mac line ends": CSV.replace("\n", "\r"),
    "doubled line ends": CSV.replace("\n", "\r\r\n"),
    "no last line end": CSV.rstrip(),
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", " | "),
    "semicolons": CSV.replace(",", ";"),
    "decimal commas": FRAME.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": FRAME.to_csv(index=False, decimal=","),
    "tabs and decimal commas": FRAME.to_csv(index=False, sep="\t", decimal=","),
    "all quoted": FRAME.to_csv(index=False, quoting=1),
    "spaces after quoted cells": FRAME.to_csv(index=False, quoting=1).replace(",", ", "),
    "aligned": FRAME.to_string(index=False),
    "aligned with decimal commas": FRAME.to_string(index=False, decimal=","),
    "single spaces": CSV.replace(",", " "),
    "spaces and quotes": FRAME.to_csv(index=False, sep=" "),
    "trailing separators": CSV.replace("\n", ",\n"),
    "trailing separators below the header": HEADER + BODY.replace("\n", ",\n"),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "titles": "Pond logger\nSite: north, depth 0.5 m\n\n" + CSV,
    "details": "Exported:,2024-01-02\nStation,12\nLatitude,51.5\n" + CSV,
    "units": HEADER + "yyyy-mm-dd,°C\n" + BODY,
    "comments": '# a "remark, unclosed\n' + HEADER + ROWS[0] + "# 1,2\n" + "".join(ROWS[1:]),
    "header in a comment": "# origin\n# " + CSV,
    "separator line": "sep=,\n" + CSV,
    "blank rows": HEADER + ROWS[0] + "\n  \n,\n" + "".join(ROWS[1:]) + "\n,\n",
    "total": CSV + f"Total,{VALUES.sum()}\n",
    "total without a label": CSV + f",{VALUES.sum()}\n",
    "footer": CSV + "\nSource: the harbour office, 2024, table 3\n",
    "footnote under the values": CSV + ",the last is an estimate\n",
    "second table": CSV + "\nYearly sums\n" + HEADER + "2022,5\n2023,6\n",
    "second table without a title": CSV + "\n" + HEADER + "2022,5\n2023,6\n",
    "remarks": HEADER + "".join(ROWS[:-1]) + ROWS[-1].replace("\n", ",provisional\n"),
    "header of three rows": "price,value\nticker,AAA\ntime,\n" + BODY,
    "joined files": HEADER + "".join(ROWS[:5]) + HEADER + "".join(ROWS[5:]),
    "header in capitals": HEADER.upper() + BODY,
    "newest first": HEADER + "".join(ROWS[::-1]),
}


def assert_same(series):
    assert list(series.times.clock) == list(TIMES)
    np.testing.assert_array_equal(series.values, VALUES)


@pytest.mark.parametrize("columns", [("value", "time"), (2, 1)], ids=["names", "numbers"])
@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_same_series(read, form, columns):
    assert_same(read(SAME[form], *columns))


@settings(max_examples=40)
@given(
    separator=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    dates=st.sampled_from(["%Y-%m-%dT%H:%M", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    title=st.sampled_from(["", "Größe; 2022, März\n\n", "# note\n"]),
    remark=st.text('ab ,;"\t5é#', max_size=6),
    columns=st.permutations(["time", "Température", "remark"]),
)
def test_forms_combine(
    tmp_path_factory, separator, decimal, dates, encoding, title, remark, columns
):
    frame = FRAME.rename(columns={"value": "Température"}).assign(remark="x" + remark)[columns]
    text = title + frame.to_csv(index=False, sep=separator, decimal=decimal, date_format=dates)
    path = tmp_path_factory.getbasetemp() / "combined.csv"
    path.write_bytes(text.encode(encoding))
    assert_same(read_series(path, "Température", "time"))


def test_it_says_what_it_skipped_and_keeps_the_line_numbers(read):
    rows = [*ROWS[:3], "2022-04-01 00:00,n/a\n", *ROWS[3:]]
    series = read("Title\n\n" + HEADER + "date,m\n" + "".join(rows) + "Total,1\n")
    notes = " ".join(series.notes)
    assert "Read 12 rows of 'value'" in notes
    assert "2 lines above the data (line 1, 4)" in notes
    assert "1 row with a missing value (line 8)" in notes
    assert "below the data (line 18: 'Total 1')" in notes
    assert list(series.rows[:4]) == [5, 6, 7, 9]


def test_a_cell_of_several_lines_keeps_the_line_numbers_right(read):
    series = read('time,value,remark\n1,5,"two\nlines"\n2,6,\n3,7\n4,8,x\n')
    assert (list(series.values), list(series.rows)) == ([5, 6, 7, 8], [2, 4, 5, 6])


def test_columns_without_a_header_go_by_number(read):
    series = read(
        "# decimal\n#  date  mean\n 1958  3  1958.2  315.7\n 1958  4  1958.3  317.4\n", 4, 3
    )
    assert (list(series.times.clock), list(series.values)) == ([1958.2, 1958.3], [315.7, 317.4])


def test_aligned_names_may_have_spaces(read):
    series = read(
        "day   water temp   flow\n1     5.5          70\n2     6.5          80\n", "flow", "day"
    )
    assert list(series.values) == [70, 80]


def test_a_header_of_numbers_is_found_by_its_names(read):
    assert list(read("time,2019,2020\n1,5,6\n2,7,8\n3,9,1\n", "2020").values) == [6, 8, 1]


@pytest.mark.parametrize(
    "text", ["value\n5,25\n6,5\n\n7,75\n8,5\n", "value\n5.25\n6.5\nNA\n7.75\n8.5"]
)
def test_a_single_column_keeps_the_place_of_a_missing_value(read, text):
    series = read(text, time=None)
    assert list(series.values) == [5.25, 6.5, 7.75, 8.5]
    assert list(series.times.clock) == [1, 2, 4, 5]


@pytest.mark.parametrize("margin", ["", ",", ",,"])
@pytest.mark.parametrize("footer", ["Average,5,6", "Min,1,2\nMax,8,9", "Mean of all years,5,"])
def test_a_footer_is_found_wherever_the_table_starts(read, margin, footer):
    lines = ["time,value,other", *(f"{row},{row},7" for row in range(9)), *footer.split("\n")]
    assert list(read("".join(f"{margin}{line}\n" for line in lines)).values) == list(range(9))


def test_a_total_is_no_observation_even_without_times(read):
    text = "site,value\n" + "".join(f"a,{value}\n" for value in range(20))
    for total in ("Total,190\n", ",190\n"):
        assert list(read(text + total, time=None).values) == list(range(20))


@pytest.mark.parametrize("labels", [["mean"] * 6, ["7", "7", "7", "7", "B", "B"]])
def test_labels_in_the_first_column_are_no_footer(read, labels):
    rows = (f"{label},{time},{time + 5}\n" for time, label in enumerate(labels))
    assert list(read("kind,time,value\n" + "".join(rows)).values) == [5, 6, 7, 8, 9, 10]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("name", ["€", "°C", "Höhe – Ø"])
def test_a_short_file_keeps_its_one_special_character(read, encoding, name):
    assert read(CSV.replace("value", name).encode(encoding), 2, 1).value_name == name


def zipped(*contents):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"data/{number}.csv", content)
    return file.getvalue()


@pytest.mark.parametrize(
    "pack",
    [gzip.compress, bz2.compress, lzma.compress, zipped, lambda b: pa.compress(b, "zstd", True)],
)
def test_compressed_text_is_known_by_its_contents(read, pack):
    assert_same(read(pack(CSV.encode())))
    with pytest.raises(InputError, match="cannot be read"):
        read(pack(CSV.encode())[:-30])


def test_a_zip_of_several_files_is_refused(read):
    with pytest.raises(InputError, match=r"2 files \(data/0.csv, data/1.csv\)"):
        read(zipped(CSV, CSV))


@pytest.mark.parametrize(("separator", "quoting"), [("\t", 0), (" ", 2), (",", 2)])
def test_row_names_need_no_name(read, separator, quoting):
    named = FRAME.set_axis(map(str, range(1, 13)))
    assert_same(read(named.to_csv(sep=separator, quoting=quoting, index_label=False)))


REFUSED = {
    "": "no rows of numbers",
    HEADER: "no rows of numbers",
    "time,value\n1,12,5\n2,13,5\n3,14,5\n": "line 1 has 2 names for rows of 3 cells",
    "time,value\n" + "1,2\n" * 30 + "7,1,250\n": "line 32 has 3 cells",
    "time a value\n1 2 3\n2 4\n3 5 6\n4 7 8\n": "line 3 has 2 cells",
    "time water temp value\n1 2 3\n2 4 5\n": "give the columns by number",
    'time,value,remark\n1,2,"a\n2,3,b\n3,4,c\n': "line 2",
    'time,value,remark\n0,1,a\n1,2,"a\n2,3,b\n3,4,c"\n5,6,d\n': "line 3",
    "time,value,value\n1,2,3\n2,3,4\n": "columns 2, 3 are all named 'value'",
    "time,valeu\n1,2\n2,3\n": "did you mean 'valeu'",
    "1,2\n2,3\n": "no row names the columns",
    "time,value\n1,about 2\n2,3\n3,4\n4,5\n": "line 2: 'about 2' is not a number",
    "time,value\n1,2\n2,3\n3,4\n4,<5\n": "line 5: '<5' is not a number",
    "time,value\n1,2\nsoon,3\n3,4\n4,5\n": "line 3: 'soon'",
    "time,value\n1,2\n2,inf\n": "line 3: the value is infinite",
    "time,value\n1,\n2,\n": "'value': every entry is missing",
    "time,value\n1,\n,2\n": "no row has both",
    "\x89PNG\0\0\0": "not text",
}


@pytest.mark.parametrize(("text", "message"), REFUSED.items())
def test_what_cannot_be_read_safely_is_refused_by_file_and_line(read, text, message):
    with pytest.raises(InputError, match=rf"data\.txt: .*{re.escape(message)}"):
        read(text)


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.integers(0, len(CSV)), st.text('0,;. \t\n"#:-a', max_size=3)), max_size=6)
)
def test_damage_never_crashes_the_reader(tmp_path_factory, edits):
    text = CSV
    for place, inserted in edits:
        text = text[:place] + inserted + text[place + 1 :]
    (path := tmp_path_factory.getbasetemp() / "damaged.csv").write_text(text)
    try:
        series = read_series(path, 2, 1)
    except InputError as error:
        assert "damaged.csv" in str(error)
    else:
        assert np.isfinite(series.values).all()
