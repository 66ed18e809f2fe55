import pytest
from docs.reader import Reader


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("given")


@pytest.fixture
def reader(tmp_path, store):
    with Reader(tmp_path, store) as reader:
        yield reader
