"""Which runs a notebook presents as its findings."""

from collections.abc import Sequence

from vlnlib.files import shipped
from vlnlib.study.experiments import Job, plan
from vlnlib.study.keys import Published, folder_name
from vlnlib.training.declarations import EXPERIMENTS, Settings


def plan_to_show(
    experiments: Sequence[str],
    profile: str,
    seeds: Sequence[int],
    changes: Settings,
    recorded: bool,
) -> list[Job]:
    """`plan`, except that `quick` shows the published real-data runs where it can.

    One short run in a generated world can't judge a paper. `quick` still trains all of its own if
    `recorded` is false, or if there are `seeds`, `changes` or experiments that no record answers.

    An experiment that was tuned for another profile is left out. If that leaves nothing, its
    published runs are shown. They are shown even if the code has been edited, under `study` too.
    """
    own = plan(experiments, profile, seeds, **changes)
    own = [job for job in own if EXPERIMENTS[job.name].profile in ("", profile)]
    if own and (profile == "paper" or not recorded or seeds or changes):
        return own
    real, store = plan(experiments, "study"), shipped("results") / "study"
    published: list[Job] = [Published(**vars(job)) for job in real]
    return published if all((store / folder_name(x)).exists() for x in published) else own or real
