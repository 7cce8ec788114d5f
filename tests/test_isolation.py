"""A test that is not marked `real_data` fares alike on machines with and without the data."""

import pytest

from vlnlib.datasets import load_dataset
from vlnlib.errors import MissingData
from vlnlib.files import data_root

AT_IMPORT = data_root()


@pytest.fixture(scope="session")
def in_a_shared_fixture():
    return data_root()


@pytest.mark.real_data
def test_a_marked_test_gets_the_data():
    assert len(load_dataset("r2r").episodes("val_unseen")) == 2349


def test_no_other_does_even_once_it_has_been_loaded(in_a_shared_fixture):
    assert not AT_IMPORT.exists() and not in_a_shared_fixture.exists()
    with pytest.raises(MissingData):
        load_dataset("r2r")
