import pytest

from steelyard.training.workers import workers

from .building import dataset, train


@pytest.fixture
def pool():
    with workers() as found:
        yield found


@pytest.fixture(scope="session")
def data():
    return dataset()


@pytest.fixture(scope="session")
def model(data, tmp_path_factory):
    """The manifest and graph of `data`'s last month."""
    return train(data, tmp_path_factory.mktemp("searches"))
