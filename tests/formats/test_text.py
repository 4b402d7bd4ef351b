import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motiondb import read
from motiondb.errors import FormatError
from motiondb.formats import text
from motiondb.formats.sheet import read_sheet
from tests.formats.inputs import refusal
from tests.formats.test_bvh import BVH
from tests.formats.test_tables import PLAIN

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16"]
WORDS = ["Müller", "é", "ß", "5°", "–", "€", "…", "™", "“a”", "½", "µm", "±", "walk"]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(WORDS), max_size=6), st.sampled_from(ENCODINGS))
def test_short_texts_decode_exactly(words, encoding):
    content = ",".join(words)
    assert text.decode(content.encode(encoding)) == content


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_names_survive_in_every_kind_of_text_file(save, encoding):
    table = save("a.csv", PLAIN.replace("RTOE", "Zehe_ä").encode(encoding))
    rig = save("a.bvh", BVH.replace("ROOT ", "ROOT Zoë:").encode(encoding))
    sheet = save("s.csv", "file;who\na.bvh;Müller €\n".encode(encoding))
    assert read(table).points[-1] == "Zehe_ä"
    assert read(rig).points[0].startswith("Zoë:")
    assert read_sheet(sheet)[0].meta == {"who": "Müller €"}


@pytest.mark.parametrize(
    ("word", "encoding"), [("ходьба", "cp1251"), ("歩行", "shift-jis"), ("Müller", "cp1252")]
)
def test_names_and_labels_in_a_code_page_are_refused(save, word, encoding):
    assert "not UTF-8" in refusal(save("a.csv", PLAIN.replace("RTOE", word).encode(encoding)))
    with pytest.raises(FormatError, match="line 2 is not UTF-8"):
        read_sheet(save("s.csv", f"file;label\na.bvh;{word}\n".encode(encoding)))


def test_a_joints_name_in_a_code_page_keeps_its_bytes_as_escapes(save):
    rig = save("a.bvh", BVH.replace("ROOT ", "ROOT Zoë:").encode("cp1252"))
    assert read(rig).points[0].startswith(r"Zo\xeb:")


def test_gltf_in_a_code_page_is_refused(save):
    document = '{"asset": {"version": "2.0"}, "nodes": [{"name": "Fuß"}]}'
    assert "utf-8" in refusal(save("a.gltf", document.encode("cp1252")))


def test_a_stray_separator_within_an_offset_is_refused(save):
    assert "three numbers" in refusal(save("a.bvh", BVH.replace("OFFSET ", "OFFSET 1\x1c", 1)))


def test_a_comment_in_another_code_page_does_no_harm(save):
    assert len(read(save("a.csv", "歩行、二回目\n".encode("shift-jis") + PLAIN.encode()))) == 30


@pytest.mark.parametrize(
    ("line", "delimiter"),
    [
        ("1,5;2,5;3,5", ";"),
        ("file,label,left|right", ","),
        ("file;size (a, b, c)", ";"),
        ('"a;b;c",d', ","),
        ("1,5\t2,5", "\t"),
        ("1.5  2.5", text.BLANKS),
    ],
)
def test_the_delimiter(line, delimiter):
    assert text.delimiter(line) == delimiter
