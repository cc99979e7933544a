import re

from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.pipeline.analysis.metrics.episodes import result
from tidegauge.pipeline.views.files.results_table import results_latex as latex
from tidegauge.pipeline.views.files.results_table import results_markdown as markdown

LABELS = st.lists(
    st.sampled_from([*"\\`*_[]()<>|~$#&%{}^!-:@\"'模", "&amp;", "<script>", "www.a.b", "a b"]), min_size=1
).map("".join)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(LABELS)
def test_a_label_stays_text_in_its_own_markdown_cell(label):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown([result(label)]))
    cells = [tokens[n + 1] for n, token in enumerate(tokens) if token.type == "td_open"]
    assert [(part.type, part.content) for part in cells[0].children] == [("text", label)]
    assert cells[1].content == "4/4"


@settings(derandomize=True, max_examples=150, deadline=None)
@given(LABELS)
def test_a_label_leaves_no_latex_special(label):
    row = latex([result(label)]).partition("\\midrule\n")[2]
    assert row[0] not in "[*"
    unescaped = re.sub(r"\\[&%$#_{}]|\\text[a-z]+\{\}|\{\}", "", row.partition(" & 4/4")[0])
    assert not set(unescaped) & set("\\&%$#_{}~^<>|`")


def test_both_tables_give_intervals_and_mark_baselines_unscored_and_exploratory():
    grown = result("a", planned=6)
    grown.definition.exploratory = True
    negative = {"memory_index": -0.1, "memory_index_low": -0.2, "memory_index_high": 0.05}
    runs = [grown, result("random", uses_model=False, warnings=["one\n\\two"], **negative)]
    interval = f"[{grown.metrics['auv_low']:.3f}, {grown.metrics['auv_high']:.3f}]"
    assert f"\N{DAGGER} {interval}" in markdown(runs)
    assert rf"\dag{{}} {interval}" in latex(runs)
    assert "$-$0.100 [$-$0.200, +0.050]" in latex(runs)
    assert "% Note on random (baseline): one \\two\n" in latex(runs)
    assert latex(runs).isascii()
    for table in (markdown(runs), latex(runs)):
        assert "4/6 (2 unscored)" in table
        assert "if they all failed, and 83.3% (AUV 0.725)" in table
        assert "the horizon was chosen from the data" in table
