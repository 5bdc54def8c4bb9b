import json
from datetime import time, timedelta

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dart_launch.corpus.errors import ManifestError
from dart_launch.corpus.manifest import Row, read_manifest
from dart_launch.tables.cells import seconds

CLEAN = 'id,video,query,Note\n007,a.mp4,NA,1.50\n,b.mp4,"red; then, blue",\n'
ROWS = [
    Row("007", "a.mp4", "NA", {"Note": "1.50"}),
    Row("2", "b.mp4", "red; then, blue", {"Note": ""}),
]


def rows_of(tmp_path, content, name="m.csv"):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [Row(*row[:5]) for row in read_manifest(str(tmp_path / name), name)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        ("\ufeff" + CLEAN).encode("utf-16-le"),
        ("\ufeff" + CLEAN).encode("utf-16-be"),
        '"My list\n' + CLEAN,
        'sep=;\nid;video;query;Note\n007;a.mp4;NA;1.50\n;b.mp4;"red; then, blue";\n',
        "id\tvideo\tquery\tNote\n007\ta.mp4\tNA\t1.50\n\tb.mp4\tred; then, blue\n",
        'My video list, March\n\nID, Video ,QUERY,Note,\n,,,\n007, a.mp4 ,NA,1.50,\n\n,b.mp4, "red; then, blue",,\n',  # noqa: E501
    ],
)
def test_a_table_as_people_save_it_reads_as_a_clean_one(tmp_path, content):
    assert rows_of(tmp_path, content) == ROWS


def test_json_lines_and_parquet_keep_other_columns_types(tmp_path):
    records = [{"id": 7, "Video": "a.mp4", "query": "NA", "tags": [1, 2]}]
    expected = [Row("7", "a.mp4", "NA", {"tags": [1, 2]})]
    assert rows_of(tmp_path, f"\ufeff\n{json.dumps(records[0])}\r\n", "m.JSONL") == expected
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "m.parquet")
    assert list(read_manifest(str(tmp_path / "m.parquet"), "m")) == expected


@pytest.mark.parametrize(
    ("name", "content", "fault"),
    [
        ("m.csv", "video,query\na,red, then blue\nb,ok\n", "line 2 has more cells"),
        ("m.csv", 'video,query\na,"stop" he says\nb,ok\n', "line 2 has a stray quote"),
        ("m.csv", 'video,query,n\na,","\nb,ok\n', "line 2 has ditto marks"),
        ("m.tsv", 'video\tquery\na\t"\nb\tok\n', 'ditto mark for "query"'),
        ("m.csv", "video,query\n,red\nb,ok\n", "row 1 names no video"),
        ("m.jsonl", '{"video": "a", \n{"video": "b", "query": "ok"}', "line 1 is not a JSON"),
    ],
)
def test_a_bad_row_is_kept_with_its_fault(tmp_path, name, content, fault):
    bad, good = rows_of(tmp_path, content, name)
    assert fault in bad.fault
    assert (*good[:3], good.fault) == ("2", "b", "ok", None)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.csv", "video;sentence\na;b\n", r'no "query" column \(found: video, sentence\)'),
        ("m.csv", "", "is empty"),
        ("m.jsonl", '[{"video": "a", "query": "b"}]', "is a JSON array"),
        ("m.csv", "video,query,Query\n", 'two columns named "query"'),
        ("m.csv", 'video,query\na,"open\nb,ok\n', "line 2: a quote is not closed"),
        ("m.csv", "video,query\na,café\n".encode("cp1252"), "not UTF-8"),
        ("m.jsonl", '{"video": "a", "text": "b"}', 'no "query" column'),
        ("m.parquet", "text", "not a readable Parquet"),
        ("m.csv", CLEAN.encode("utf-16-le"), "not UTF-8"),
        ("m.xlsx", CLEAN, "not a readable workbook"),
        ("m.doc", "", "not a manifest"),
    ],
)
def test_an_unusable_manifest_is_refused_with_the_cause(tmp_path, name, content, message):
    with pytest.raises(ManifestError, match=message):
        rows_of(tmp_path, content, name)


@pytest.mark.parametrize(
    "content",
    [
        'video,query,note\na.mp4,cat,"\nb.mp4,dog,"\n',
        'video,query,note\n",cat,x\n",dog,x\n',
        'video,query\na.mp4,"cat\nb.mp4,dog\nc.mp4,a screen of 55"\n',
        'video,query,note\na.mp4,cat,"old\nb.mp4,dog\nc.mp4,55"\n',
        'query,video,note\n"red, blue",a.mp4,"\n"up, down",b.mp4,"\n',
        'video;query;start;end\nAB12;";1;2\nCD34;";3;4\n',
        'title\nvideo,query,"note\na.mp4,cat,55"\nb.mp4,dog,x\n',
    ],
)
def test_rows_never_vanish_between_two_stray_quotes(tmp_path, content):
    with pytest.raises(ManifestError, match="line 2: a quote is not closed"):
        rows_of(tmp_path, content)


@pytest.mark.parametrize("separator", ",;\t")
def test_line_breaks_inside_cells_shift_nothing(tmp_path, separator):
    content = '"my\nnote"|video|query\n"one\ntwo"|a.mp4|"he walks\nslowly, then, sits"\nx|b.mp4|y|z'
    first, second = rows_of(tmp_path, content.replace("|", separator))
    assert first == Row("1", "a.mp4", "he walks\nslowly, then, sits", {"my\nnote": "one\ntwo"})
    assert "line 6 has more cells" in second.fault


def test_a_quote_in_tsv_is_text_unless_it_encloses_the_cell(tmp_path):
    queries = ['"stop" he says', '"open', "plain", 'a screen of 55"', '"""go"", she says"']
    content = "video\tquery\n" + "".join(f"a.mp4\t{query}\r\n" for query in queries)
    read = [row.query for row in rows_of(tmp_path, content, "m.tsv")]
    assert read == [*queries[:4], '"go", she says']


def test_a_workbook_reads_as_its_sheet_shows(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "m.xlsx"
    book.active.append(["Notes on the shoot"])
    sheet = book.create_sheet("Rows")
    times = [12.267, time(0, 1, 23, 500_000), timedelta(hours=25), time(1, 23)]
    for row in [["Title"], [], ["ID", "Video", "Query", "at"]]:
        sheet.append(row)
    for number, value in enumerate(times, 7):
        sheet.append([number, "a.mp4", "NA_x000D_\n", value])  # as Excel stores a pasted CR
    sheet["D7"].number_format = "h:mm"  # as Excel formats a typed 1:23
    book.save(path)
    rows = list(read_manifest(str(path), "m"))
    assert rows[0] == Row("7", "a.mp4", "NA", {"at": "12.267"})
    assert [seconds(row.extra["at"]) for row in rows] == [12.267, 83.5, 90_000, 83]

    book.copy_worksheet(sheet).title = "More"
    book.save(path)
    with pytest.raises(ManifestError, match=r"several sheets \(Rows, More\)"):
        list(read_manifest(str(path), "m"))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,5", 1.5),
        ("0:01:23,500", 83.5),
        ("1.234,5", 1234.5),
        ("1,234.5", 1234.5),
        ("1 234", 1234),
    ],
)
def test_a_time_is_read_with_either_decimal_mark(text, expected):
    assert seconds(text) == expected
