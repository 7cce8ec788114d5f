"""The assignments' solutions. `python -m vlnlib notebooks DIR --solutions` fills them in."""

import torch


def hausdorff(route, path, distance):
    """The farthest that a node of either list is from the other list."""
    strays = max(min(distance(r, p) for r in route) for p in path)
    misses = max(min(distance(r, p) for p in path) for r in route)
    return max(strays, misses)


def frechet(route, path, distance):
    """The shortest leash with which both lists can be walked in order."""
    leash = [[float("inf")] * (len(path) + 1) for _ in range(len(route) + 1)]
    leash[0][0] = 0
    for i, r in enumerate(route, 1):
        for j, p in enumerate(path, 1):
            before = min(leash[i - 1][j], leash[i][j - 1], leash[i - 1][j - 1])
            leash[i][j] = max(distance(r, p), before)
    return leash[-1][-1]


def balanced_loss(log_s, target):
    """[n] losses, from log_s [n, 2] and target [n]."""
    alike = torch.bincount(target)[target]
    return -len(target) / (2 * alike) * log_s.gather(1, target[:, None])[:, 0]


def focal_loss(log_s, target, focus):
    """[n] losses, from log_s [n, 2] and target [n]."""
    log_q = log_s.gather(1, target[:, None])[:, 0]
    return -((1 - log_q.exp()) ** focus) * log_q


def wrong_move(log_p, teacher):
    """[n] wrong exits, from log_p [n, K + 1] and the teacher's actions [n]."""
    p = log_p.exp().scatter(1, teacher[:, None], 0)
    p[:, -1] = 0
    no_way = p.sum(1) == 0
    p[no_way, teacher[no_way]] = 1
    return torch.multinomial(p, 1)[:, 0]


def detour_sampling(log_p, teacher, epsilon):
    """[n] actions to take, from log_p [n, K + 1] and the teacher's actions [n]."""
    at_goal = teacher == log_p.shape[1] - 1
    heads = torch.rand(len(teacher)) < epsilon
    return torch.where(at_goal | heads, teacher, wrong_move(log_p, teacher))
