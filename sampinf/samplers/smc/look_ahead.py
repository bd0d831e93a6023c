"""The path that makes the tightest choice first, and looks ahead by unit propagation (Knuth 1975).

A choice is a hard clause that is not yet satisfied, or else one boolean. Its alternatives are that the first open
literal is true, that the first is false and the second true, and so on. Each is propagated, and has the score

    s = ln of the weights of all that it implies - h * the number of booleans that it sets,

or -inf if it ends in a conflict. Here h is the entropy of an average boolean. One is drawn with a chance q in
proportion to e^s, and the particle's weight is multiplied by e^s / q. So it dies only where every alternative does.
"""

import copy
from typing import NamedTuple, Self

import numpy as np

from sampinf.kernels.casts import int64
from sampinf.kernels.generator import fork, uniform
from sampinf.kernels.jit import inner, kernel
from sampinf.kernels.simd import LANES
from sampinf.kernels.streams import Stream
from sampinf.model.indexed import Codes, Floats, Ints
from sampinf.planning import costs
from sampinf.problem.clauses import encode
from sampinf.problem.rearranging import peaks
from sampinf.problem.reduction import positions
from sampinf.problem.unit_propagation import FALSE, OPEN, TRUE, ClauseIndex, open_literals, propagate, undo
from sampinf.samplers.moves.model import MoveModel
from sampinf.samplers.smc.paths import ModelPath
from sampinf.samplers.smc.population import Population

_STEPS, _STEP_BOOLEANS = 24, 4  # at most, and the fewest booleans for each
_DEFENSIVE = 0.1  # of the draws, that a cautious path makes at random among the alternatives that survive
_WINDOW = 256  # clauses among which the tightest is looked for, so that a particle's cost stays linear


class _Proposal(NamedTuple):
    booleans: Ints  # in order. The others stand for soft clauses, and follow from these
    clauses: Ints  # the listed ones that may be choices, in order
    scores: Floats  # of each literal
    defensive: float


class _Particles(NamedTuple):
    values: Codes  # [particle, literal]
    left: Ints  # the number of open booleans; -1 once dead
    steps: Ints  # one number: all the work so far


@inner
def _choice(index: ClauseIndex, own: _Proposal, values: Codes, cursors: Ints, out: Ints) -> tuple[int, int]:
    """List the alternatives. Returns their number and the steps. `cursors` pass what is settled for good."""
    tightest, fewest, steps = -1, len(values), 0
    for place in range(cursors[0], len(own.clauses)):
        left, steps = open_literals(index, values, own.clauses[place]), steps + 8
        cursors[0] += left < 0 and tightest < 0
        if left > 0 and left < fewest:
            tightest, fewest = own.clauses[place], left
        if fewest == 2 or place > cursors[0] + _WINDOW:
            break
    if tightest < 0:
        while values[2 * own.booleans[cursors[1]]] != OPEN:
            cursors[1] += 1
        out[0], out[1] = 2 * own.booleans[cursors[1]] + 1, 2 * own.booleans[cursors[1]]
        return 2, steps
    count = 0
    for literal in index.literals[index.start[tightest] : index.start[tightest + 1]]:
        out[count] = literal
        count += values[literal] == OPEN
    return count, steps


@inner
def _draw(
    index: ClauseIndex, own: _Proposal, values: Codes, literals: Ints, key: int, trail: Codes, chosen: Codes
) -> tuple[int, float, int]:
    """Put in `chosen` the literals of one alternative. Returns their number, ln of e^s / q, and the steps."""
    denied, count, total, steps, survivors, chosen_score = 0, 0, -np.inf, 0, 0, 0.0
    is_blind = uniform(key, len(values)) < own.defensive
    for literal in literals:
        if values[literal] == FALSE:
            continue
        end, conflict, is_last = denied, -1, values[literal] == TRUE or literal == literals[-1]
        if values[literal] == OPEN:
            end, conflict, taken = propagate(index, values, trail, denied, literal)
            steps += taken + 3 * end + 30
        if conflict < 0:
            score = 0.0
            for implied in trail[:end]:
                score += own.scores[implied]
            total, survivors = np.logaddexp(total, score), survivors + 1
            if uniform(key, literal) < (1 / survivors if is_blind else np.exp(score - total)):
                count, chosen_score = end, score
                for place in range(end):
                    chosen[place] = trail[place]
        undo(values, trail, denied, end)
        if is_last:
            break
        denied, conflict, taken = propagate(index, values, trail, denied, literal ^ 1)
        steps += taken
        if conflict >= 0:
            break
    undo(values, trail, 0, denied)
    if survivors and own.defensive:
        total = chosen_score - np.log((1 - own.defensive) * np.exp(chosen_score - total) + own.defensive / survivors)
    return count, total, steps


@kernel
def _extend(
    index: ClauseIndex, own: _Proposal, particles: _Particles, goal: int, key: int, log_weights: Floats
) -> None:
    """Make choices until each particle has at most `goal` open booleans."""
    size = particles.values.shape[1]
    trail, chosen = np.zeros(size, np.uint32), np.zeros(size, np.uint32)
    literals, cursors = np.zeros(size, np.int64), np.zeros(2, np.int64)
    for particle in range(len(log_weights)):
        values, left, own_key = particles.values[particle], particles.left[particle], fork(key, particle)
        cursors[0], cursors[1] = 0, 0
        while left > goal:
            count, looked = _choice(index, own, values, cursors, literals)
            count, total, steps = _draw(index, own, values, literals[:count], fork(own_key, left), trail, chosen)
            for literal in chosen[:count]:
                values[literal], values[literal ^ 1] = TRUE, FALSE
                left -= literal >> 1 < len(own.booleans)
            left = left if count else -1
            log_weights[particle] += total
            particles.steps[0] += looked + steps
        particles.left[particle] = left
        log_weights[particle] = log_weights[particle] if left >= 0 else -np.inf


@kernel
def _begin(index: ClauseIndex, values: Codes) -> bool:
    """Set what the unit clauses imply. False if they conflict."""
    return propagate(index, values, np.zeros(len(values), np.uint32), 0, int64(len(values) - 1))[1] < 0


class LookAhead(ModelPath):
    """Over the model's `chained` problem. Ties go to the variables that are early in `order`.

    Until it is `fitted` it heeds only the zeros, and weighs its particles at the end.
    """

    def __init__(self, model: MoveModel, order: Ints) -> None:
        chained, clauses = model.chained, encode(model.chained.core)
        self._clauses, self._index = clauses, (index := ClauseIndex.of(clauses.hardened()))
        self._log_constant, self._variable_count = chained.log_constant + clauses.log_constant, len(model.cards)
        self._numbers = model.problem.numbers(chained.source[: len(order)])
        booleans = np.argsort(positions(order, len(order))[clauses.sources], kind="stable")
        places = np.append(positions(booleans, len(booleans)), np.full(len(index.weights), -1))[index.literals >> 1]
        firsts = -peaks(-places, index.start.astype(np.int64))
        choices = np.argsort(firsts, kind="stable")[np.count_nonzero(firsts < 0) :]
        self._first = np.zeros(len(index.weights), np.uint8)
        is_possible = _begin(index, self._first)
        self._left = int((self._first[: 2 * len(booleans)] == OPEN).sum()) // 2 if is_possible else -1
        self.steps = self._most_steps = int(np.clip(self._left // _STEP_BOOLEANS, 1, _STEPS))
        self.particle_bytes = 3.0 * len(self._first) + 64
        tries = np.append(chained.core.cards[clauses.sources] / 2, np.ones(len(index.weights)))  # of each boolean
        reads = tries[index.implied >> 1].sum() + tries[index.literals >> 1].sum() + len(index.weights)
        self.cost = costs.LOOK_AHEAD_LITERAL * float(reads)
        self._proposal, self._last_weights = _Proposal(booleans, choices, 0 * index.weights, 0.0), index.weights
        self.log_base = self._log_constant

    def fitted(self, run: Population, is_cautious: bool) -> Self:
        """With the entropy that a feasible run of this path shows. An open boolean has its mean log-weight in that run.

        Resampling can drop an island whose weight shows only later. A cautious path never resamples, and gives every
        alternative a chance, which is defensive importance sampling (Hesterberg 1995).
        """
        path, shares = self.measured(run), np.einsum("p,pl", run.weights, run.particles.values == TRUE)
        offsets = (shares / run.weights.sum() * self._index.weights).reshape(-1, 2).sum(axis=1)
        entropy = (self.log_base + run.log_total - self._log_constant - offsets.sum()) / max(self._left, 1)
        offsets[: len(self._proposal.booleans)] += np.clip(entropy, 0, np.log(2))
        scores = self._index.weights - offsets.repeat(2)
        path._proposal = self._proposal._replace(scores=scores, defensive=_DEFENSIVE * is_cautious)
        path.log_base = self._log_constant + offsets.sum() + scores[self._first == TRUE].sum()
        path.steps, path._last_weights = 1 if is_cautious else self._most_steps, 0 * scores
        return path

    def measured(self, run: Population) -> Self:
        """With the cost that a run of it shows."""
        path, copying = copy.copy(self), costs.WEIGHED_PARTICLE + costs.RESAMPLED_ROW * len(self._first) / 4
        path.cost = costs.CLAUSE_STEP * run.particles.steps[0] / len(run.weights) + self.steps * copying
        return path

    def describe(self) -> str:
        return "making the tightest choice first, and propagating the constraints"

    def start(self, count: int, stream: Stream) -> _Particles:
        return _Particles(np.tile(self._first, (count, 1)), np.full(count, self._left), np.zeros(1, np.int64))

    def weigh(self, particles: _Particles, step: int, stream: Stream) -> Floats:
        log_weights = np.zeros(len(particles.left))
        goal = max(self._left, 0) * (self.steps - 1 - step) // self.steps
        _extend(self._index, self._proposal, particles, goal, stream.key, log_weights)
        if step == self.steps - 1 and self._last_weights.any():
            log_weights += np.einsum("pl,l", particles.values == TRUE, self._last_weights)
        return log_weights

    def resample(self, particles: _Particles, parents: Codes, step: int) -> _Particles:
        return _Particles(particles.values[parents], particles.left[parents], particles.steps)

    def states(self, particles: _Particles, chosen: Codes) -> Codes:
        out, kept = np.zeros((len(chosen) // LANES, self._variable_count, LANES), np.uint16), self._numbers >= 0
        codes = self._clauses.codes((particles.values[chosen, 1::2] == TRUE).T)[kept]
        out[:, self._numbers[kept]] = codes.reshape(len(codes), len(out), LANES).swapaxes(0, 1)
        return out
