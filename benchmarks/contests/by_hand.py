"""Numba loops that each know one model: the limit of what a general engine could reach."""

from __future__ import annotations

from typing import Any

import numpy as np
from numba import njit


@njit
def munro_experiment(low_rate: float, high_rate: float, stimuli: Any, flails: Any, weights: Any) -> None:
    ks, bias_k, mk, bias_m, hs, hm, bias_h, rh, bias_r = weights
    k, h = np.empty(len(bias_k)), np.empty(len(bias_h))
    for presentation in range(len(stimuli)):
        s1, s2 = stimuli[presentation, 0], stimuli[presentation, 1]
        flailing = presentation < len(flails)
        if flailing:
            m1, m2 = flails[presentation, 0], flails[presentation, 1]
        else:
            m1, m2 = bias_m[0], bias_m[1]
            for i in range(len(k)):
                k[i] = np.tanh(s1 * ks[0, i] + s2 * ks[1, i] + bias_k[i])
                m1, m2 = m1 + k[i] * mk[i, 0], m2 + k[i] * mk[i, 1]
            m1, m2 = np.tanh(m1), np.tanh(m2)
        r = bias_r[0]
        for i in range(len(h)):
            h[i] = np.tanh(s1 * hs[0, i] + s2 * hs[1, i] + m1 * hm[0, i] + m2 * hm[1, i] + bias_h[i])
            r += h[i] * rh[i]
        r = np.tanh(r)
        if flailing:
            reward = 0.8 * np.exp(-2 * np.sqrt((min(s1, s2) - m1) ** 2 + (max(s1, s2) - m2) ** 2))
            at_r = high_rate * (reward - r) * (1 - r * r)
            bias_r[0] += at_r
            for i in range(len(h)):
                at_h = at_r * rh[i] * (1 - h[i] ** 2)
                rh[i], bias_h[i] = rh[i] + at_r * h[i], bias_h[i] + at_h
                hs[0, i], hs[1, i] = hs[0, i] + s1 * at_h, hs[1, i] + s2 * at_h
                hm[0, i], hm[1, i] = hm[0, i] + m1 * at_h, hm[1, i] + m2 * at_h
            continue
        at_m1 = at_m2 = 0.0
        for i in range(len(h)):
            at_h = low_rate * (1 - r * r) * rh[i] * (1 - h[i] ** 2)
            at_m1, at_m2 = at_m1 + hm[0, i] * at_h * (1 - m1 * m1), at_m2 + hm[1, i] * at_h * (1 - m2 * m2)
        bias_m[0], bias_m[1] = bias_m[0] + at_m1, bias_m[1] + at_m2
        for i in range(len(k)):
            at_k = (mk[i, 0] * at_m1 + mk[i, 1] * at_m2) * (1 - k[i] ** 2)
            mk[i, 0], mk[i, 1] = mk[i, 0] + k[i] * at_m1, mk[i, 1] + k[i] * at_m2
            ks[0, i], ks[1, i], bias_k[i] = ks[0, i] + s1 * at_k, ks[1, i] + s2 * at_k, bias_k[i] + at_k


@njit
def localise_and_map(success: float, moves: Any, sights: Any) -> Any:
    """The map, learned by the natural rule."""
    belief, predicted = np.array([0.1, 0.1, 0.1, 0.5, 0.1, 0.1]), np.empty(6)
    table, counts = np.full((6, 4), 0.25), np.ones(6)
    for cycle in range(len(moves)):
        move, sight, total = moves[cycle] - 1, sights[cycle], 0.0
        for x in range(6):
            predicted[x] = (1 - success) * belief[x]
        for x in range(6):
            predicted[min(max(x + move, 0), 5)] += success * belief[x]
        for x in range(6):
            total += predicted[x] * table[x, sight]
        for x in range(6):
            belief[x] = predicted[x] * table[x, sight] / total
        observed = belief.max() > 1 - 1e-6
        for x in range(6):
            counts[x] = counts[x] + belief[x] if observed else (counts[x] ** (5 / 3) + belief[x]) ** (3 / 5)
            step = min(1.0, belief[x] / counts[x])
            for thing in range(4):
                table[x, thing] += step * ((thing == sight) * (1 - 1e-9) + 1e-9 / 4 - table[x, thing])
    return table


@njit
def predict_and_count(classes: Any, features: Any, codes: int) -> Any:
    """Naive Bayes: each row's class probabilities before it is learned from."""
    kinds, width = classes.max() + 1, features.shape[1]
    totals, counts = np.zeros(kinds), np.full((width, codes, kinds), 1 / codes)
    predictions = np.empty((len(classes), kinds))
    for row in range(len(classes)):
        total = 0.0
        for kind in range(kinds):
            score, share = totals[kind] + 1 / kinds, 1 / (totals[kind] + 1)
            for feature in range(width):
                score *= counts[feature, features[row, feature], kind] * share
            predictions[row, kind] = score
            total += score
        for kind in range(kinds):
            predictions[row, kind] /= total
        totals[classes[row]] += 1
        for feature in range(width):
            counts[feature, features[row, feature], classes[row]] += 1
    return predictions
