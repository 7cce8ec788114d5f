"""What one run leaves in memory for the next."""

from dataclasses import replace

import pytest

from tests.helpers import CPU, tiny
from vlnlib.datasets import load_dataset
from vlnlib.datasets.mirror import with_mirror_image
from vlnlib.models.hub import SMALL_BERT
from vlnlib.training.loop import Trainer
from vlnlib.training.readers import FrozenReader


def test_a_mirror_image_is_kept_for_its_data_set_and_not_for_its_name():
    town = load_dataset("town")
    namesake = replace(town, splits={"train": lambda: town.episodes("train")[:3]})
    assert with_mirror_image(town) is with_mirror_image(town)
    assert len(with_mirror_image(namesake).episodes("train")) == 6


def test_a_fitted_reader_is_kept_for_the_same_texts_and_width_alone():
    texts = ["turn left at the stairs", "wait by the door", "go on"]
    reader = FrozenReader.fit(SMALL_BERT, texts, 3, CPU)
    assert FrozenReader.fit(SMALL_BERT, list(texts), 3, CPU) is reader
    assert not FrozenReader.fit(SMALL_BERT, texts[:2], 3, CPU).whitening.mean.equal(
        reader.whitening.mean
    )
    assert FrozenReader.fit(SMALL_BERT, texts[:2], 2, CPU)(texts)[0].shape[1] == 2


@pytest.mark.parametrize(
    ("experiment", "changes"), [("arc", {"mirror": True}), ("press-bert", {"word_width": 5})]
)
def test_a_run_does_not_depend_on_those_before_it(experiment, changes):
    def losses(seed):
        trainer = Trainer(tiny(experiment, [seed], **changes)[0].config, CPU)
        return [trainer.update() for _ in range(3)]

    first, other, again = map(losses, (0, 1, 0))
    assert first == again != other
