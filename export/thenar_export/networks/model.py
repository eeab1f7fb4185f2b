"""All the networks of one recipe."""

import torch
from torch import nn

from thenar_export.networks.aligner import Aligner
from thenar_export.networks.detail import Detail
from thenar_export.networks.embedder import Embedder
from thenar_export.networks.finder import Finder
from thenar_export.networks.localizer import Localizer
from thenar_export.networks.opposite import Creases, KumarWang
from thenar_export.recipe import Recipe


class Model(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.finder = Finder(recipe.finder)
        self.localizer = Localizer(recipe.localizer)
        self.aligner = Aligner()
        self.embedder = Embedder(recipe.embedder)
        self.opposite: Creases | KumarWang | None = None
        if stage := recipe.opposite:
            self.opposite = Creases(stage) if stage.module == "creases" else KumarWang(stage)
        self.detail: Detail | None = None
        if recipe.detail:
            with torch.random.fork_rng(devices=[]):
                torch.manual_seed(recipe.seed)
                self.detail = Detail()
