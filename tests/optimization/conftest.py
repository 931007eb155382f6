import pytest

import gyropt


@pytest.fixture(scope="session")
def new_lab():
    """A predictor for a lab that has no tests."""
    return gyropt.learn()


@pytest.fixture(scope="session")
def known_lab():
    """A predictor for a published lab that measured strain by crosshead."""
    return gyropt.learn(lab="du Plessis 2020")
