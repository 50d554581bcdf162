from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpuslice.model.quantity import format_bytes, format_duration, parse_amount, parse_duration, parse_quantity


@pytest.mark.parametrize(
    ("resource", "text", "amount"),
    [
        ("nvidia.com/gpu", "1k", 1000),
        ("nvidia.com/gpu", "3000m", 3),
        ("cpu", "250m", 250),
        ("cpu", "0.1", 100),
        ("cpu", "100u", 1),
        ("memory", "1.5Gi", 3 * 2**29),
        ("memory", "129e6", 129_000_000),
        ("memory", "1E", 10**18),
        ("memory", "1E3", 1000),
        ("memory", "107374182400m", 107_374_183),
    ],
)
def test_amounts(resource, text, amount):
    assert parse_amount(resource, text) == amount


@pytest.mark.parametrize("text", ["", "1GB", "1K", "1,5", "Gi", "1 Gi", "1e999999999", "9" * 5000, "-1", "٣", "nan"])
def test_bad_amounts_are_refused(text):
    with pytest.raises(ValueError, match=r"quantity|negative"):
        parse_amount("memory", text)


@given(
    st.integers(0, 10**12),
    st.integers(0, 999),
    st.sampled_from([("m", Fraction(1, 1000)), ("", 1), ("k", 1000), ("Mi", 2**20)]),
)
def test_quantities_are_exact(whole, thousandths, unit):
    assert parse_quantity(f"{whole}.{thousandths:03}{unit[0]}") == (whole + Fraction(thousandths, 1000)) * unit[1]


@given(st.integers(0, 99), st.integers(0, 99), st.integers(0, 99), st.integers(0, 999))
def test_durations_add_their_parts(hours, minutes, seconds, milliseconds):
    expected = hours * 3600 + minutes * 60 + seconds + milliseconds / 1000
    assert parse_duration(f"{hours}h{minutes}m{seconds}s{milliseconds}ms") == pytest.approx(expected)


@given(st.text() | st.text("0123456789.+-eEmkKiGsh "))
@pytest.mark.parametrize("parse", [parse_quantity, parse_duration])
def test_any_text_is_a_number_or_a_clear_error(parse, text):
    try:
        value, message = parse(text), ""
    except ValueError as error:
        value, message = None, str(error)
    assert "write it" in message if value is None else any(character.isdigit() for character in text)


@pytest.mark.parametrize("text", ["5", "5 s", "-5s", "5x", "s", "5s5"])
def test_a_duration_needs_its_unit(text):
    with pytest.raises(ValueError, match="with a unit"):
        parse_duration(text)


def test_formatting():
    assert [format_bytes(n) for n in (0, 164 * 1024, int(15.3 * 2**30))] == ["0 B", "164 KiB", "15.3 GiB"]
    assert [format_duration(n) for n in (0.5, 59, 3599, 90000)] == ["500ms", "59s", "59m", "1d"]
