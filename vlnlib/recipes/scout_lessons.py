"""Scout's loss: each member of a committee learns alone, and in rooms from disguised buildings."""

import torch
from torch import Tensor, nn

from vlnlib.datasets.mirror import in_english, swap_sides
from vlnlib.datasets.r2r import SECTORS
from vlnlib.envs.scouting import RoomSighting
from vlnlib.models.committee import Committee
from vlnlib.training.lesson import Lesson


def dealt_out(lesson: Lesson) -> list[Lesson]:
    """A committee's batch, dealt out at random among its members. One agent keeps it all."""
    if not isinstance(lesson.agent, Committee):
        return [lesson]
    hands = torch.randperm(len(lesson.tokens)).chunk(len(lesson.agent.members))
    pairs = zip(lesson.agent.members, hands, strict=False)  # an epoch's last batch may be small
    return [lesson.part(hand)._replace(agent=member) for member, hand in pairs]  # type: ignore[arg-type]


def in_a_mirror(seen: RoomSighting) -> RoomSighting:
    """East becomes west, and left becomes right. The views and candidates keep their numbers."""
    flip = torch.tensor([-1.0, 1, 1, 1])
    return seen._replace(
        view_angles=seen.view_angles * flip,
        candidate_angles=seen.candidate_angles * flip,
        offsets=seen.offsets * flip[:3],
        sector=-seen.sector % SECTORS,
        where=seen.where[..., -torch.arange(SECTORS) % SECTORS],
    )


def disguised(lesson: Lesson, rate: float) -> Lesson:
    """The same routes in buildings that look new, so that the agent can't learn them by heart.

    This share of the features is hidden in all views alike, which is EnvDrop's environmental
    dropout. Half of the time the buildings and English instructions are also mirrored.
    """
    mask = nn.functional.dropout(torch.ones(lesson.env.observe(lesson.start).views.shape[2:]), rate)
    lesson = lesson.seen_through(lambda seen: seen._replace(views=seen.views * mask))
    if torch.rand(()) < 0.5 or not in_english(lesson.episodes):
        return lesson
    tokens = lesson.reader([swap_sides(episode.instruction) for episode in lesson.episodes])
    return lesson.seen_through(in_a_mirror)._replace(tokens=tokens)


def street_loss(lesson: Lesson, epsilon: float) -> Tensor:
    return torch.stack([own.imitation_loss(epsilon) for own in dealt_out(lesson)]).mean()


def room_loss(lesson: Lesson, epsilon: float, disguise: float = 0.0) -> Tensor:
    lessons = [disguised(own, disguise) if disguise else own for own in dealt_out(lesson)]
    return torch.stack([own.imitation_loss(epsilon) for own in lessons]).mean()
