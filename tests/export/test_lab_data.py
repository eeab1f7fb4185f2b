import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

import thenar
from conftest import BACK, OTHER_HAND, PALM, SAME_HAND
from thenar.model.outputs import Seen
from thenar_export.data import lab_data
from thenar_export.recipe import TrainingError, load_recipe


def read(folder, table):
    shutil.copy(PALM, folder / "a.jpg")
    shutil.copy(OTHER_HAND, folder / "b.jpg")
    (folder / "labels.csv").write_text(table, encoding="utf-8")
    return list(lab_data.hands(folder))


@pytest.mark.parametrize(
    "table",
    [
        "file,person,side\na.jpg,007,right\nb.jpg,007,left\n",
        "\ufeffHands, 2026;;\r\nFile;Person;Side\r\n\r\na.jpg;007;R\r\n;;\r\nb.jpg;007;Left",
        'person, file, note\n"007", a.jpg, "x, y"\n007 , b.jpg\n',
    ],
)
def test_a_table_as_people_save_it(tmp_path, table):
    assert [photo.hand for photo in read(tmp_path, table)] == ["007 right", "007 left"]


@pytest.mark.parametrize(
    ("table", "reason"),
    [
        ("name,who\n", "'file' and 'person'"),
        ("file,person\na.jpg,1\nc.jpg,2\n", "line 3: there is no file 'c.jpg'"),
        ("file,person\na.jpg,\n", "line 2"),
        ("file,person,side\na.jpg,1,up\n", "not 'up'"),
        ("file,person,x0\na.jpg,1,4\n", "must all be numbers"),
        ("file,person\n", "lists no photo"),
    ],
)
def test_a_bad_table_is_explained(tmp_path, table, reason):
    with pytest.raises(thenar.ThenarError, match=reason):
        read(tmp_path, table)


def test_a_tables_own_keypoints_are_kept(tmp_path, template):
    points = (template.keypoints + 3).round()
    header = ",".join(f"{axis}{n}" for n in range(42) for axis in "xy")
    (photo,) = read(tmp_path, f"file,person,{header}\na.jpg,1,{','.join(map(str, points.ravel()))}")
    assert np.array_equal(photo.keypoints, points)


def test_a_folder_for_each_person(tmp_path, caplog):
    (tmp_path / "ann").mkdir()
    for path in (PALM, SAME_HAND, OTHER_HAND, BACK):
        shutil.copy(path, tmp_path / "ann")
    Image.new("RGB", (240, 240)).save(tmp_path / "ann" / "black.jpg")
    assert [(photo.hand, photo.seen) for photo in lab_data.hands(tmp_path)] == [
        ("ann left", Seen.RIGHT_PALM),
        ("ann right", Seen.RIGHT_PALM),
        ("ann right", Seen.RIGHT_PALM),
        ("ann left", Seen.BACK),
    ]
    assert "black.jpg" in caplog.text


def test_a_stand_in_for_ntu_pi_v1(tmp_path):
    (tmp_path / "img").mkdir()
    (tmp_path / "landmarks").mkdir()
    expected = []
    for name, source in (("7-L1.JPEG", OTHER_HAND), ("7-R1.jpg", PALM), ("7-R2.jpg", SAME_HAND)):
        shutil.copy(source, tmp_path / "img" / name)
        expected.append(palm := thenar.embed(source).keypoints[:9] + 2)
        listed = palm[[6, 7, 8, 3, 4, 5, 0, 1, 2]] if "L" in name else palm
        savemat(
            tmp_path / "landmarks" / f"{name[:4]}.mat", {"thetaTps": (listed / 240 - 1).T.ravel()}
        )
    photos = list(lab_data.hands(tmp_path))
    assert [photo.hand for photo in photos] == ["7 left", "7 right"]
    np.testing.assert_allclose([photo.keypoints[:9] for photo in photos], expected[:2], atol=1e-3)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('base = "default"\n[embedder]\nepocs = 3', "no setting embedder.epocs"),
        ('base = "default"\n[embedder]\nloss = "best"', "embedder.loss"),
        ('base = "fastest"', "'default', 'finetune', "),
        ("seed = ", "line 1|end of document"),
    ],
)
def test_a_bad_recipe_is_explained(tmp_path, text, reason):
    (tmp_path / "recipe.toml").write_text(text)
    with pytest.raises(TrainingError, match=reason):
        load_recipe(tmp_path / "recipe.toml")
