"""What an agent is not scored on in silence: NaN, and words that it does not know."""

from dataclasses import replace

import pytest
import torch

from tests.helpers import CPU, tiny
from vlnlib import plug
from vlnlib.errors import VLNError
from vlnlib.extras.rivals.speaker_follower import beam_search
from vlnlib.study import get_runs, recorded_runs
from vlnlib.study.evaluation import evaluate_split
from vlnlib.training.loop import Trainer
from vlnlib.training.readers import Vocabulary


class BrokenInTests(plug.OneBranch):
    def forward(self, state, moves):
        return super().forward(state, moves) * (1 if self.training else torch.nan)


@pytest.mark.parametrize("experiment", ["press-lstm", "arc"])
def test_probabilities_that_are_nan_are_neither_scored_nor_stored(experiment):
    plug.register_head("broken")(lambda width: BrokenInTests(width))
    with pytest.raises(VLNError, match=r"probabilities in episode .* are not finite"):
        get_runs(tiny(experiment, head="broken", updates=1))
    assert recorded_runs("quick") == []


def test_nor_are_they_traced_or_searched():
    plug.register_head("broken")(lambda width: BrokenInTests(width))
    trainer = Trainer(tiny("press-lstm", head="broken")[0].config, CPU)
    episode = trainer.episodes[5]
    with pytest.raises(VLNError, match=f"episode {episode.id} are not finite"):
        trainer.navigator.trace(episode)
    with pytest.raises(VLNError, match=f"episode {episode.id} are not finite"):
        beam_search(trainer.navigator, [episode], 2)


def test_a_run_says_when_much_of_its_text_is_unknown(recwarn):
    trainer = Trainer(tiny("press-lstm", instructions=3)[0].config, CPU)
    evaluate_split(trainer.config, trainer.navigator, "val_seen")
    assert not [w for w in recwarn if "unknown" in str(w.message)]
    navigator = replace(trainer.navigator, reader=Vocabulary(["<pad>", "<unk>", "go"]))
    with pytest.warns(match="75% of the words in mine are unknown"):
        navigator.check_words(
            [replace(trainer.episodes[0], instruction="Go up two floors")], "mine"
        )
    with pytest.warns(match="of the words in houses val_seen are unknown"):
        evaluate_split(trainer.config, navigator, "val_seen")
