import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motiondb.errors import FormatError
from motiondb.formats.numbers import EMPTY, NUMBER, WORD, scan
from motiondb.formats.recording import rate_of

NUMERALS = st.from_regex(
    r"[-+]?([0-9]{1,22}\.?[0-9]{0,22}|\.[0-9]{1,22})([eE][-+]?0?[0-9]{1,2})?", fullmatch=True
)


@given(st.lists(NUMERALS | st.floats(allow_nan=False, allow_infinity=False).map(repr), min_size=1))
def test_numbers_are_rounded_as_python_rounds_them(numerals):
    expected = np.array([float(numeral) for numeral in numerals]).tobytes()
    assert scan(" ".join(numerals).encode()).values.tobytes() == expected
    commas = ";".join(numerals).replace(".", ",").encode()
    assert scan(commas, delimiter=";").values.tobytes() == expected


@pytest.mark.parametrize("word", ["-", ".", "1e", "1e+", "1.2.3", "12abc", "1-2", "inf", "1e999"])
def test_what_is_not_quite_a_number_is_a_word(word):
    assert scan(f"1 {word} 2".encode()).kinds.tolist() == [NUMBER, WORD, NUMBER]


def test_empty_cells_keep_their_place_and_empty_rows_are_dropped():
    cells = scan(b'1,,"2,5"\r\n,,\r\n\r\n 3 ,"",\r', delimiter=",")
    assert cells.widths.tolist() == [3, 3]
    assert cells.kinds.tolist() == [NUMBER, EMPTY, NUMBER, NUMBER, EMPTY, EMPTY]
    np.testing.assert_array_equal(cells.values, [1, np.nan, 2.5, 3, np.nan, np.nan])
    assert cells.line(1) == 4


def test_two_decimal_marks_in_one_file_are_refused():
    with pytest.raises(FormatError, match=r"line 1 has a point .* line 2 a comma"):
        scan(b"0.5\n1,234")


@pytest.mark.parametrize(
    ("step", "slack", "rate"),
    [
        (0.008333, 1e-6, 120),
        (0.03333, 1e-5, 30),
        (0.017, 1e-3, 60),
        (0.008, 1e-3, 125),
        (0.016, 1e-3, 62.5),
        (0.033367, 1e-6, 29.97),
        (0.013333, 1e-6, 75),
    ],
)
def test_a_rounded_step_gives_the_rate_that_was_meant(step, slack, rate):
    assert rate_of(step, slack) == rate
