"""Slow, independent answers that the fast code is tested against."""

import decimal
import math
from collections import defaultdict
from decimal import Decimal

import mpmath
import numpy as np

from burstfit.data.cells import Apportioning, Cells, Measurement
from burstfit.likelihood.apportioning import apportioning_chances

HARD_RATES = [
    (0.5, 10, 105),
    (0.001, 0.001, 300),
    (0.01, 1e4, 1e6),
    (500, 0.01, 900),
    (1000, 1, 2000),
    (2, 1, 400),
    (300, 300, 5000),
    (0.2, 5, 2000),
    (5, 1e-4, 100),
]
TEACHING_RATES = [(20, 2, 5.5), (0.5, 10, 105), (0.3, 0.3, 10)]


def log_rates(kon, koff, ksyn):
    """The (3, 1) array that the kernels take."""
    return np.log([[kon], [ksyn / koff], [koff]])


def exact_log_pmf(count, kon, koff, ksyn):
    """The confluent hypergeometric form, at 50 digits."""
    with mpmath.workdps(50):
        a, k, n = mpmath.mpf(kon), mpmath.mpf(ksyn), int(count)
        b = a + mpmath.mpf(koff)
        if ksyn > 20_000 and koff > 10:
            series = _by_quadrature(a + n, b - a, k)
        else:
            series = mpmath.exp(-k) * mpmath.hyp1f1(b - a, b + n, k, maxterms=10**7)  # Kummer's form does not cancel
        return float(mpmath.log(k**n / mpmath.factorial(n) * mpmath.rf(a, n) / mpmath.rf(b, n) * series))


def _by_quadrature(a, c, k):
    """1F1(a; a + c; -k) from Euler's integral, where its series would take minutes."""
    with mpmath.workdps(22):
        rate, spread = k + c, mpmath.sqrt(a + 1)
        points = [max(a + steps * spread, 0) for steps in (-15, -4, 0, 4, 15, 60)]

        def beyond_gamma(t):
            return mpmath.expm1((c - 1) * mpmath.log1p(-t / rate) + c * t / rate)

        # The integrand is a gamma density times a factor near 1, whose difference from 1 is smooth enough at 0.
        rest = mpmath.quad(
            lambda t: mpmath.exp((a - 1) * mpmath.log(t) - t - mpmath.loggamma(a)) * beyond_gamma(t),
            sorted(set(points)),
        )
    return (1 + rest) * mpmath.rf(c, a) / rate**a


def exact_promoter_log_pmf(switching, synthesis, top):
    """log P(state, count) up to `top` for any promoter, from the series of its binomial moments, in many digits.

    The k-th binomial moments b by state follow from (k - Q) b_k = K b_(k-1), and P(n) = Σ (-1)^(k-n) C(k, n) b_k. That
    has no cut in the count and shares no step with the solver.
    """
    states, largest = len(synthesis), float(max(synthesis))
    with mpmath.workdps(int(60 + largest + 8 * top)):
        generator = mpmath.matrix(switching.tolist())
        for state in range(states):
            generator[state, state] = -sum(generator[:, state])
        balance = generator.copy()
        balance[0, :] = mpmath.ones(1, states)
        moments = [mpmath.lu_solve(balance, mpmath.eye(states)[:, 0])]
        for order in range(1, int(top + 5 * largest + 60)):
            made = mpmath.diag(synthesis.tolist()) * moments[-1]
            moments.append(mpmath.lu_solve(order * mpmath.eye(states) - generator, made))

        def probability(state, n):
            return mpmath.fsum((-1) ** (k - n) * math.comb(k, n) * moments[k][state] for k in range(n, len(moments)))

        return np.array([[float(mpmath.log(probability(state, n))) for n in range(top + 1)] for state in range(states)])


def apportioned(outlier_share):
    """A measurement of allelic counts, with up to 11 molecules of the other allele, all equally likely."""
    chances, blanks = apportioning_chances(np.full((12, 12), 1 / 12), 0.6)
    return Measurement(0.5, outlier_share, Apportioning(0.6, chances, blanks, power=0.75))


def eliminated_promoter_log_pmf(switching, synthesis, top):
    """log P(count) up to `top` for any promoter, by Gaussian elimination of its master equation in 50 digits.

    Unlike the series, it can afford fast synthesis. The cut in the count is doubled until nothing changes.
    """
    cut = 2 * top + 32
    found = _eliminated(switching, synthesis, cut, top)
    while True:
        cut *= 2
        rough, found = found, _eliminated(switching, synthesis, cut, top)
        if abs(rough - found).max() < 1e-11:
            return found


def _eliminated(switching, synthesis, cut, top):
    """log P of the counts up to `top`, where no molecule is made past `cut`."""
    states = len(synthesis)
    with decimal.localcontext(prec=50):
        rows = [defaultdict(Decimal) for _ in range(states * (cut + 1))]  # of the generator, by column
        jumps = [
            [(target - state, Decimal(rate)) for target, rate in enumerate(switching[:, state]) if rate]
            + [(states, Decimal(synthesis[state]))] * bool(synthesis[state])
            for state in range(states)
        ]
        for source in range(len(rows)):
            count, state = divmod(source, states)
            for step, rate in [*jumps[state], (-states, count)]:
                if 0 <= source + step < len(rows):
                    rows[source + step][source] += rate
        for last in range(len(rows) - 1, 0, -1):
            # Columns sum to 0, which gives the diagonal. Subtraction would lose all digits where P(0) is minute.
            rows[last].pop(last, None)
            pivot = sum(row.get(last, 0) for row in rows[max(last - states, 0) : last])
            rows[last] = {column: value / pivot for column, value in rows[last].items()}
            for row in rows[max(last - states, 0) : last]:
                if last in row:
                    factor = row.pop(last)
                    for column, value in rows[last].items():
                        row[column] += factor * value
        weights = [Decimal(1)]
        for row in rows[1:]:
            weights.append(sum(value * weights[column] for column, value in row.items()))
        total = sum(weights)
        shares = [sum(weights[count * states : (count + 1) * states]) / total for count in range(top + 1)]
        return np.array([float(share.ln()) for share in shares])


def simulated_cells(seed, cells, kon, koff, ksyn, size_sd=0.0, copies=1):
    """Beta-Poisson counts, with log-normal size factors of mean 1."""
    rng = np.random.default_rng(seed)
    sizes = np.exp(size_sd * rng.normal(size=cells))
    sizes /= sizes.mean()
    return Cells(counts=rng.poisson(ksyn * sizes * rng.beta(kon, koff, (copies, cells)).sum(axis=0)), sizes=sizes)


def disagreement(found, expected):
    """The largest error of a median or an end, as a share of the expected interval's width, on the log scale."""
    found, expected = np.log(np.asarray(found, float)), np.log(np.asarray(expected, float))
    return np.abs(found - expected) / (expected[..., 2:] - expected[..., 1:2])


def master_equation_pairs(frequency, size, maturation, ratio, shape, cut):
    """P(nascent, mature) of the detected molecules below `shape`, from the master equation of the real ones.

    The better detected kind is taken to be seen in full, and the other is thinned. Bursts stop at `cut` molecules in
    all. The generating function is not used.
    """
    from scipy import sparse
    from scipy.sparse.linalg import splu
    from scipy.stats import binom

    burst = size * max(ratio, 1)
    going_on = burst / (1 + burst)
    states = [(n, m) for n in range(cut + 1) for m in range(cut + 1 - n)]
    place = {state: number for number, state in enumerate(states)}
    count = len(states)
    # Beside each P(n, m) stands S(n, m) = Σ_k P(n - k, m) qᵏ over k ≥ 1, which keeps the bursts' terms sparse.
    terms = []
    for (n, m), here in place.items():
        is_full = n + m == cut
        terms.append((here, here, -(maturation * n + m + (0 if is_full else frequency * going_on))))
        terms.append((here, count + here, frequency * (1 if is_full else 1 - going_on)))
        terms.append((count + here, count + here, -1.0))
        if n:
            terms += [(count + here, place[n - 1, m], going_on), (count + here, count + place[n - 1, m], going_on)]
        if m:
            terms.append((here, place[n + 1, m - 1], maturation * (n + 1)))
        if not is_full:
            terms.append((here, place[n, m + 1], m + 1.0))
    rows, columns, values = zip(*terms, strict=True)
    matrix = -sparse.csc_array((values, (rows, columns)))
    # With a typical state's P set to 1 the rest is an M-matrix, whose elimination without pivoting keeps the tails.
    typical = place[int(frequency * burst / maturation), int(frequency * burst)]
    others = np.delete(np.arange(2 * count), typical)
    factors = splu(
        matrix[others][:, others].tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0, options={"SymmetricMode": True}
    )
    solved = np.insert(factors.solve(-matrix[:, [typical]].toarray().ravel()[others]), typical, 1.0)[:count]
    real = np.zeros((cut + 1, cut + 1))
    real[*np.transpose(states)] = solved / solved.sum()
    captures = min(ratio, 1), min(1 / ratio, 1)
    nascent, mature = (
        binom.pmf(np.arange(top)[:, None], np.arange(cut + 1), own) for top, own in zip(shape, captures, strict=True)
    )
    return nascent @ real @ mature.T


def dense_course(basal, stimulated, onset, end, times, cut, start="basal"):
    """P(count, state), (times, cut + 1, states), by dense matrix exponentials of the master equation.

    The `Promoter` `stimulated` holds from `onset` to `end`, and `basal` before and after. Times ascend.
    """
    from scipy.linalg import expm

    states = len(basal.states)
    births = np.diag(np.ones(cut), -1)
    deaths = np.diag(np.arange(1.0, cut + 1), 1)

    def generator(promoter):
        flows = np.kron(np.eye(cut + 1), promoter.switching) + np.kron(births, np.diag(promoter.synthesis))
        flows += np.kron(deaths, np.eye(states))
        return flows - np.diag(flows.sum(axis=0))

    now = np.zeros((cut + 1) * states)
    if start == "basal":
        balance = generator(basal)
        balance[0] = 1
        now = np.linalg.solve(balance, np.eye(len(now))[0])
    else:
        now[:states] = basal.initial(start)
    found = []
    clock = onset
    for time in times:
        for promoter, until in ((stimulated, min(time, end)), (basal, time)):
            if until > clock:
                now = expm(generator(promoter) * (until - clock)) @ now
                clock = until
        found.append(now.reshape(-1, states))
    return np.array(found)
