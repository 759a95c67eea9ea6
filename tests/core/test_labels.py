import pytest

from swallow_core.errors import UserError
from swallow_core.labels import protocol
from swallow_core.labels.protocol import labels_from
from swallow_core.labels.tables import Label, read_labels, table_beside, write_labels

CLEAN = [Label(1.5, 2.75, "drinking"), Label(61, 75.5, "talking"), Label(63, 63, "swallow")]


def read(tmp_path, content, duration_s=100):
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_labels(tmp_path / "t.csv", duration_s)


@pytest.mark.parametrize(
    "content",
    [
        "start_s,end_s,label\n1.5,2.75,drinking\n61,75.5,talking\n63,63,swallow",
        "\ufeffStart (s);End (s);Label\r\n1,5;2,75;Drinking\r\n;;\r\n61;75,5; TALK \r\n63;;swallow\r\n",
        'Lunch, day 2\n\nnote,label,end,start\n"a, b",drink,"2,75",1.5\n,swallow,63,63\n,speech,75.5,61\n',
        "Start Time\tEnd Time\tLabel\n0:01.5\t0:02.75\tdrinking\n0:01:01\t1:15.5\ttalking\n1:03\t1:03\tswallow\n",
        "1.500000\t2.750000\tdrinking\n\\\t100.0\t200.0\n61.0\t75.5\ttalking\n63.000000\t63.000000\tswallow\n",
        "1,500000\t2,750000\tdrinking\n61,0\t75,5\ttalking\n63,0\t63,0\t\n",
        "start_s,end_s,label,note\r1.5,2.75,drinking,caf\xe9\r61,75.5,talking\r63,63,swallow",
    ],
)
def test_tables_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content) == CLEAN


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1,3,eating\n\n2,4,drinking", "line 4: drinking overlaps eating on line 2"),
        ("1,30,talking\n5,6,eating\n20,40,chewing", "line 4: chewing overlaps talking on line 2"),
        ("1,2,eating\n99,120,rest", "line 3: it ends at 120 s, but the recording ends at 100.0 s"),
        ("-1,2,eating", "line 2: it starts before the recording"),
        ("3,2,eating", "line 2: it must end after it starts"),
        ("3,3,rest", "line 2: it must end after it starts"),
        ("1,2,drinkng", "line 2: 'drinkng' is not a label; did you mean drinking"),
        ("nan,2,eating", "line 2: 'nan' is not a time"),
        ("1,5,2,5,eating", "line 2: '2' is not a label"),
        ("#REF!,2,eating", "line 2: '#REF!' is not a time"),
        ("1,2,", "line 2: '' is not a label"),
    ],
)
def test_bad_rows_are_named_by_line(tmp_path, rows, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, "start_s,end_s,label\n" + rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [("", "needs the columns"), ("a,b\n1,2", "needs the columns"), ("start".encode("utf-16"), "CSV UTF-8")],
)
def test_other_files_are_refused(tmp_path, content, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, content)


def test_thousands_are_read_where_they_are_plain_and_refused_where_they_are_not(tmp_path):
    for start, end in (("1,234.5", "1,236.0"), ("1.234,5", "1.236,0"), ("1\xa0234,5", "1 236")):
        assert read(tmp_path, f"start;end;label\ns;s;\n{start};{end};eating", 2000) == [Label(1234.5, 1236, "eating")]
    table = "start;end;label\n1,234;1,936;rest"
    assert read(tmp_path, table, 100) == [Label(1.234, 1.936, "rest")]
    with pytest.raises(UserError, match="line 2: 1,234 could be thousands"):
        read(tmp_path, table, 2000)


def test_what_is_written_reads_back_and_is_found(tmp_path):
    write_labels(tmp_path / "Lunch.CSV", CLEAN)
    assert read_labels(table_beside(tmp_path / "lunch.mkv")) == CLEAN
    (tmp_path / "lunch.txt").touch()
    with pytest.raises(UserError, match="Remove one"):
        table_beside(tmp_path / "lunch.mkv")


def test_a_prompted_swallow_without_a_mark_is_unsure():
    labels = protocol.labels_from([3.0, 23.0], 60)
    assert [(label.start_s, label.name) for label in labels if label.is_swallow] == [(3, "swallow"), (23, "drinking")]
    assert [label for label in labels if label.name == "unsure"] == [Label(48, 60, "unsure")]


def test_a_cracker_is_chewed_only_until_it_is_swallowed():
    during = [(label.start_s, label.name) for label in labels_from([55], 60) if label.start_s >= 48]
    assert sorted(during) == [(48, "moving"), (51, "chewing"), (55, "eating"), (55, "rest")]
