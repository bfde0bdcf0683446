"""Values and summaries that several tests of the simulator use."""

import numpy as np

from allel_retroarg import Model

MODEL = Model.multiplicative(prevalence=0.001, relative_risk=3, disease_frequency=0.2)
ONLY = np.eye(3)  # rows of ψ that fix a person's copies


def founders_at(study, pos):
    """(positions, chromosomes): each chromosome's founder, read from the table of IBD regions."""
    start, end, founder = (study.ibd[name].to_numpy() for name in ("start", "end", "founder"))
    return np.array([founder[(start <= at) & (at <= end)] for at in pos])


def z_scores(first, second):
    """The differences between the column means of two sets of independent replicates, in standard errors."""
    first, second = np.asarray(first, float), np.asarray(second, float)
    error = np.sqrt(first.var(axis=0) / len(first) + second.var(axis=0) / len(second))
    return (first.mean(axis=0) - second.mean(axis=0)) / np.maximum(error, 1e-12)
