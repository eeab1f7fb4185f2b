import os
from pathlib import Path

import pytest
from hypothesis import settings
from PIL import Image

import thenar

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

EXAMPLES = Path(__file__).parent.parent / "examples"
PALM = EXAMPLES / "person1_right_a.jpg"
SAME_HAND = EXAMPLES / "person1_right_b.jpg"
OTHER_HAND = EXAMPLES / "person1_left.jpg"
STRANGER = EXAMPLES / "person2_right.jpg"
BACK = EXAMPLES / "person2_back.jpg"
# What an altered copy of a photo must still score: far above any stranger.
SAME_PHOTO = 0.5


@pytest.fixture
def picture():
    with Image.open(PALM) as image:
        return image.convert("RGB")


@pytest.fixture(scope="session")
def template():
    return thenar.embed(PALM)


@pytest.fixture(scope="session")
def data():
    if not os.environ.get("THENAR_DATA"):
        pytest.skip("THENAR_DATA does not name a folder of real photos")
    return Path(os.environ["THENAR_DATA"])


def palm_crop(path):
    points = thenar.embed(path).keypoints[:9]
    with Image.open(path) as image:
        return image.crop((*points.min(axis=0).tolist(), *points.max(axis=0).tolist()))
