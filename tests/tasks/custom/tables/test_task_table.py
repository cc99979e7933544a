import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tidegauge import Task, UserError, read_tasks

TASKS = [Task("007", {"order_id": "5", "text": "Yes, é"}, "refund"), Task("b", {"order_id": "6", "text": ""})]


def read(path, text, encoding="utf-8"):
    (path / "cases.csv").write_bytes(text.encode(encoding))
    return read_tasks(path / "cases.csv", ["order_id"])


@pytest.mark.parametrize(
    "text",
    [
        'id,kind,order_id,text\n007,refund,5,"Yes, é"\nb,,6,',
        "\ufeffsep=;\r\nID;Kind;Order ID;Text\r\n007;Refund.;5;Yes,\xa0é\r\n;;;\r\nb;;6;\r\n\r\n",
        "Our cases\t\t\n\nid\tkind\torder-id\ttext\t\n007\trefund\t 5 \tYes, é\t\nb\t\t6\t\t\n",
        '{"ID": "007", "kind": "refund", "order_id": "5", "text": "Yes, é"}\n\n'
        '{"id":"b","order_id":"6","text":""}',
    ],
)
def test_a_table_as_users_save_it(tmp_path, text):
    assert read(tmp_path, text) == TASKS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no column `id`"),
        ("id,order\na,1", "has no column `order_id`"),
        ("id,order_id\n", "no row under it"),
        ("id,order_id\na,1\na,2", "line 3: each row needs an id of its own, unlike 'a'"),
        ("id,order_id\n,1", "line 2: each row needs an id"),
        ("id,order_id\na,Yes, please", "line 2 has 3 cells under a header of 2"),
        ("id,order_id,text\na,1", "line 2 has 2 cells under a header of 3"),
        ('id,order_id\na,"1\nb,2', "line 2: unexpected end of data"),
        ("id,order_id,Order ID\na,1,2", "two columns called `order_id`"),
        ('{"id": "a"}', "line 1 has no `order_id`"),
    ],
)
def test_a_faulty_table_names_its_line(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text)


def test_a_tsv_with_no_quoting_is_read_as_it_stands(tmp_path):
    tasks = read(tmp_path, 'id\torder_id\na\t"Hi," I said\nb\t"Never closed\nc\t"Whole"\n')
    assert [task.data["order_id"] for task in tasks] == ['"Hi," I said', '"Never closed', "Whole"]


def test_another_encoding_is_refused(tmp_path):
    with pytest.raises(UserError, match="not UTF-8"):
        read(tmp_path, "id,order_id\né,1", "cp1252")


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.text('ab ,;|"\n\t').map(str.strip), min_size=1), st.sampled_from(",;\t"))
def test_any_cells_survive(tmp_path_factory, cells, separator):
    table = io.StringIO()
    csv.writer(table, delimiter=separator).writerows([("id", "order_id"), *enumerate(cells)])
    tasks = read(tmp_path_factory.getbasetemp(), table.getvalue())
    assert [task.data["order_id"] for task in tasks] == cells
