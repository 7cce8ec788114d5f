"""The checks of the coding assignments in notebooks/assignments/, a module for each.

A check tries a student's function on cases whose answers are worked out with pencil and paper, so
no check holds a solution. Each case also lists the answers that the usual mistakes lead to.
"""
