"""Whole runs, a few steps long, on drawn hands."""

import json

import onnx
import pytest
import torch

import thenar
from conftest import PALM, SAME_HAND, STRANGER
from thenar.model.bundle import GRAPHS, Bundle
from thenar_export.bundling.weights import model_of, sha256_of
from thenar_export.cli import main
from thenar_export.data.dataset import load_dataset
from thenar_export.drawing.photo import draw_photo
from thenar_export.recipe import load_recipe
from thenar_export.training import loop
from thenar_export.training.run import Run

LEARNED = load_recipe("default").stages
BRIEF = "epochs = 2\nsteps = 2\nbatch = 6\n"
UNTRAINED = 'backbone.pretrained = ""\n'


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for person in range(4):
        (folder / str(person)).mkdir()
        for pose in range(2):
            draw_photo(person, pose=pose, size=240).save(folder / str(person) / f"{pose}.png")
        draw_photo(person, "left", size=240).save(folder / str(person) / "left.png")
    return folder


def train(folder, photos, recipe, *options):
    folder.mkdir(exist_ok=True)
    (folder / "recipe.toml").write_text(recipe)
    arguments = [
        "train",
        folder / "recipe.toml",
        "--data",
        photos,
        "--out",
        folder / "run",
        *options,
    ]
    return main([str(argument) for argument in arguments])


def export(folder):
    return main(["onnx", str(folder / "run"), "--out", str(folder / "bundle"), "--samples", "8"])


def test_the_shipped_graphs_hold_all_the_weights():
    bundle = Bundle.open()
    assert sha256_of(model_of(bundle)) == bundle.manifest["weights_sha256"]
    for name in GRAPHS:
        graph = onnx.load_from_string(bundle.graph(name, "fp32"))
        assert {opset.domain: opset.version for opset in graph.opset_import}[""] == 18
        assert graph.graph.input[0].type.tensor_type.shape.dim[0].dim_param


def test_fine_tuning_gives_a_new_model_that_the_sdk_loads(tmp_path, photos, template, capsys):
    recipe = f'base = "finetune"\n[embedder]\n{BRIEF}drawn = 2'
    assert train(tmp_path, photos, recipe, "--start", "default") == 0
    assert export(tmp_path) == 0
    a, b, stranger = map(thenar.Recognizer(tmp_path / "bundle").embed, (PALM, SAME_HAND, STRANGER))
    assert thenar.match(a, b).score > thenar.match(a, stranger).score + 0.1
    with pytest.raises(thenar.ModelMismatchError):
        thenar.match(a, template)
    assert export(tmp_path) == 1
    assert (
        train(tmp_path, photos, recipe.replace("steps = 2", "steps = 3"), "--start", "default") == 1
    )
    assert capsys.readouterr().err.count("name a new folder") == 2


def test_a_stopped_run_resumes_to_the_same_weights(tmp_path, photos, monkeypatch):
    recipe = 'base = "default"\n' + "".join(
        f"[{name}]\n{BRIEF}{UNTRAINED}drawn = 2\n" for name in [*LEARNED][:3]
    )
    recipe += "[opposite]\nepochs = 0"
    assert train(tmp_path / "whole", photos, recipe) == 0
    save = loop.save_whole

    def save_and_stop(state, path):
        save(state, path)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(loop, "save_whole", save_and_stop)
        for _ in range(5):
            with pytest.raises(KeyboardInterrupt):
                train(tmp_path / "stopped", photos, recipe)
    assert train(tmp_path / "stopped", photos, recipe) == 0
    whole, stopped = (Run.open(tmp_path / name / "run").model() for name in ("whole", "stopped"))
    assert sha256_of(whole) == sha256_of(stopped)


@pytest.mark.parametrize("module", ["conv", "fc"])
def test_the_papers_recipe_trains_and_exports(tmp_path, photos, module):
    """With one block a stage, to be quick."""
    recipe = f"""base = "paper"
[localizer]\n{BRIEF}{UNTRAINED}backbone.blocks = [1, 1, 1, 1]\nbackbone.width = 16\ndrawn = 2
[embedder]\n{BRIEF}{UNTRAINED}backbone.blocks = [1, 1]\nbackbone.width = 16\nunfreeze_after = 1
module = "{module}"
"""
    assert train(tmp_path, photos, recipe) == 0
    first, second = (
        torch.load(tmp_path / "run" / f"{name}.pt") for name in ("localizer", "embedder")
    )
    changed = {name for name in first if not torch.equal(first[name], second[name])}
    assert changed == {"localizer.head.weight", "localizer.head.bias"}
    assert export(tmp_path) == 0
    shapes = json.loads((tmp_path / "bundle" / "manifest.json").read_text())["shapes"]["embedder"]
    assert shapes["palm_features"][2:] == ([16, 16, 16] if module == "conv" else [1, 1, 512])
    # So brief a localizer knows no palm, but a cropped one needs none.
    palm = thenar.Recognizer(tmp_path / "bundle").embed_palm(PALM)
    assert thenar.match(palm, palm).score == pytest.approx(1)


def test_the_left_to_right_papers_cnn_trains_and_exports(tmp_path, photos):
    assert train(tmp_path, photos, f'base = "left-to-right"\n[opposite]\n{BRIEF}') == 0
    assert export(tmp_path) == 0
    a, b = map(thenar.Recognizer(tmp_path / "bundle").embed, (PALM, STRANGER))
    scores = thenar.score_matrix([a], [a, b], hands="opposite", method="cosine")[0]
    assert scores[0] == pytest.approx(1) and scores[1] < scores[0] - 1e-3


def test_our_descriptor_is_fitted_from_pairs(tmp_path, photos, monkeypatch):
    monkeypatch.setattr("thenar_export.training.pairing._PALMS_A_CAMERA", 2)
    recipe = f'base = "default"\n[opposite]\n{UNTRAINED}drawn = 2'
    assert train(tmp_path, photos, recipe, "--stage", "opposite") == 0
    basis = torch.load(tmp_path / "run" / "opposite.pt")["opposite.nuisances"].flatten(1)
    assert torch.allclose(basis[:20] @ basis[:20].T, torch.eye(20), atol=1e-2)


def test_the_open_data_loads_without_its_calibration_split(data):
    from thenar_export.data import open_data

    trained, held_out = (
        {photo.path for photo in open_data.hands(data / "train", split)}
        for split in ("train", "calibration")
    )
    assert len(held_out) == 659
    backs = {photo.path for photo in open_data.backs(data / "train", "calibration")}
    assert len(backs) == 373
    assert not trained & (held_out | backs)
    assert load_dataset(
        data / "train", torch.device("cpu"), at_most=20
    ).hands.seen.unique().tolist() == [0, 2, 3]
