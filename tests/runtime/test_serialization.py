import pytest

from skillrt.base.serialization import encode_flat_fields, encode_json


@pytest.mark.parametrize("fields", [{}, {"n": -1, "text": 'a"\\\n\x7f', "empty": ""}])
def test_flat_fields_are_encoded_as_the_general_encoder_does(fields):
    assert encode_flat_fields(fields) == encode_json(fields)


@pytest.mark.parametrize("fields", [{"a": True}, {"a": "é"}, {'"': 1}, {1: 1}, {"a": 10**5000}])
def test_other_fields_are_left_to_the_general_encoder(fields):
    assert encode_flat_fields(fields) is None
