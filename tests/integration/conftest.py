import pytest

from tests.integration.pipeline import Pipeline


@pytest.fixture
def pipeline(dupstream, brokers, redis_url, namespace):
    return Pipeline(dupstream, brokers, redis_url, namespace)
