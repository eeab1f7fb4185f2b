"""A lab's own model, from its first step to its rates, on drawn hands."""

import pytest

import thenar
from conftest import PALM, SAME_HAND
from thenar_export.cli import main
from thenar_export.data import dataset
from thenar_export.drawing.photo import draw_photo
from thenar_export.lab.held_out import choose_people
from thenar_export.recipe import TrainingError
from thenar_export.training.run import Run

RECIPE = """
base = "finetune"
embedder = { epochs = 1, steps = 2, batch = 6, drawn = 2 }
detail = { drawn = 2 }
"""


def folder_of(count, folder):
    for person in range(count):
        (folder / str(person)).mkdir(exist_ok=True)
        (folder / str(person) / "a.jpg").touch()
    return folder


def test_a_share_is_held_out_and_enough_are_left(tmp_path):
    assert choose_people(folder_of(5, tmp_path), 0.25) == ()
    assert len(choose_people(folder_of(6, tmp_path), 0.9)) == 3
    assert len(choose_people(folder_of(40, tmp_path), 0.25)) == 10
    assert choose_people(tmp_path, 0) == ()
    with pytest.raises(TrainingError, match="from 0 to below 1"):
        choose_people(tmp_path, 25)


def test_fine_tuning_is_measured_on_people_it_never_saw(tmp_path, monkeypatch, capsys, caplog):
    for person in range(15):
        (own := tmp_path / "photos" / f"=name {person}").mkdir(parents=True)
        for pose in range(2):
            draw_photo(200 + person, pose=pose, size=256).save(own / f"{pose}.jpg", quality=92)
    (tmp_path / "recipe.toml").write_text(RECIPE)
    seen, cropped = set(), dataset._cropped
    monkeypatch.setattr(
        dataset, "_cropped", lambda photo, *rest: seen.add(photo.person) or cropped(photo, *rest)
    )
    monkeypatch.chdir(tmp_path)

    training = "train recipe.toml --start default --data photos --out run --hold-out 0.8"
    assert main(training.split()) == 0
    assert "1 of 2 steps" in caplog.text
    assert main(["onnx", "run", "--out", "bundle", "--samples", "8"]) == 0
    held_out = Run.open(tmp_path / "run").settings.held_out
    assert (len(held_out), len(seen), seen.isdisjoint(held_out)) == (12, 3, True)

    card = (tmp_path / "bundle" / "MODEL_CARD.md").read_text(encoding="utf-8")
    for text in (capsys.readouterr().out, card):
        assert "24 photos of 12 people" in text and "| Before |" in text and "| After |" in text
    assert not any(b"=name" in file.read_bytes() for file in (tmp_path / "bundle").iterdir())
    with thenar.Recognizer("bundle") as recognizer:
        result = thenar.match(recognizer.embed(PALM), recognizer.embed(SAME_HAND))
    assert "held-out" in result.false_match_rate.population
