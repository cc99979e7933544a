import json

import pytest

MESSAGES = [{"role": "system", "content": "Supervise {{ it }}."}, {"role": "user", "content": "Which?\n"}]


@pytest.mark.parametrize(
    ("reply", "ending"),
    [
        ('```json\n{"choice": "b"}\n```\nAnswer: C', "solved"),
        ("Answer: A\nOn reflection:\n**answer = 'B'.**", "solved"),
        ("**Answer:** B", "max_turns"),
        ("Answer: **B**", "max_turns"),
        ("**B**", "max_turns"),
        ("b.", "solved"),
        ("<think>Answer: A</think>B", "solved"),
        ("<action>B</action>", "solved"),
        ("Choice: C", "failed"),
        ("The answer: B seems best", "max_turns"),
    ],
)
def test_a_question_is_sent_unchanged_and_scored_by_the_benchmarks_rule(sweep, serve, home, reply, ending):
    (home / "q.jsonl").write_text(json.dumps({"id": "type1_0001", "input": MESSAGES, "ideal": "B"}))
    server = serve(lambda _: reply)
    assert sweep(*server.settings, "task=looparena_type1", "task.path=q.jsonl").endings == [ending]
    assert [request["messages"] for request in server.requests] == [MESSAGES]


def test_a_bad_question_is_named_by_file_and_line(sweep, home):
    (home / "questions").mkdir()
    (home / "questions/one.jsonl").write_text("\n" + json.dumps({"id": 1, "input": MESSAGES, "ideal": "E"}))
    launched = sweep("task=looparena_type1", "task.path=questions", "controller=random")
    assert (launched.status, "one.jsonl, line 2" in launched.err) == (2, True)
