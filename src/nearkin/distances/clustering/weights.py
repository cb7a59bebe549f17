"""Weigh the columns by how clearly each shows groups."""

import numpy as np

from nearkin.distances.clustering.evidence import first_features, links, smooth_rivals, valleys
from nearkin.distances.clustering.mixture import Mixture
from nearkin.distances.clustering.sample import Sample
from nearkin.distances.clustering.tails import Tails
from nearkin.engine.runtime.blas import single_threaded_blas
from nearkin.features.recode import Compress
from nearkin.table import Name

FLOOR = 0.01  # the weight of a column without groups, beside 1 for as much variance between groups as within
_LABEL_FACTOR = 0.7  # a mode fits its rows worse than a mean does, so a split on a category seems to gain more
_VALLEY_FACTOR = 6.0  # makes the area of a valley comparable to a correlation
_RIVAL_FACTOR = 0.1
_FIRST_STEPS, _LAST_STEPS = 8, 3


def learn_weights(sample: Sample) -> tuple[dict[Name, float], dict[Name, Compress | None]]:
    """Return the columns' weights, and the steps that compress their tails."""
    with single_threaded_blas():
        return _learn(sample) if sample.names else ({}, {})


def _learn(sample: Sample) -> tuple[dict[Name, float], dict[Name, Compress | None]]:
    present, labels, count = sample.numbers.present, sample.labels, len(sample.numbers.values)
    tails, linked = Tails(sample.numbers), links(sample)

    features = first_features(tails, present)
    peaked = np.append(valleys(features, present), np.zeros(len(labels.present)))
    trust = np.where(smooth_rivals(features, present, linked), _RIVAL_FACTOR, 1)
    support = np.maximum(trust * linked.support, peaked > 0)
    mixture = Mixture(sample, features, support / linked.copies)
    memberships = mixture.seeded((trust * linked.strength + _VALLEY_FACTOR * peaked) / linked.copies + 1e-6)
    memberships = mixture.improved(memberships, _FIRST_STEPS)

    forms = tails.forms_within(memberships, support[:count])
    mixture = Mixture(sample, tails.features(forms), support / linked.copies)
    weights = (support * mixture.separations(mixture.improved(memberships, _LAST_STEPS)) + FLOOR) / linked.copies
    weights[count:] *= _LABEL_FACTOR
    rounded = [float(f"{weight:.3g}") for weight in weights]  # the last bits of a matrix product vary by machine
    return dict(zip(sample.names, rounded, strict=True)), dict(zip(sample.names, tails.steps(forms), strict=False))
