"""Hand-written numba loops, served to `benchmarks.baselines` over standard input and output.

numba requires an older NumPy, so this script runs in its own environment and does not import
SA Lab. Each input line is a JSON list: the name of a loop, the run count, and the loop's other
arguments. The reply is the mean over runs of the last iterate.

The loops draw from NumPy's fastest generator, and keep only the last iterate. An ensemble is
divided among all cores, with the runs in the inner loop so that their updates overlap.
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

compile_loop = numba.njit(nogil=True, error_model="numpy")
inline_function = numba.njit(inline="always", error_model="numpy")


@compile_loop
def run_cubic(rng, run_count, step_count):
    if run_count == 1:  # a scalar stays in a register
        x = 0.0
        for k in range(1, step_count + 1):
            x -= (x * x * x - 5 + rng.standard_normal()) * (1 / (k + 5))
        return np.full((1, 1), x)
    w = np.zeros(run_count)
    for k in range(1, step_count + 1):
        a = 1 / (k + 5)
        for run in range(run_count):
            x = w[run]
            w[run] = x - (x * x * x - 5 + rng.standard_normal()) * a
    return w.reshape(-1, 1)


@compile_loop
def run_mean(rng, run_count, step_count, points, batch_size):
    w = np.full((run_count, 2), 20.0)
    for k in range(1, step_count + 1):
        a = 1 / k
        for run in range(run_count):
            sum_x = sum_y = 0.0
            for _ in range(batch_size):
                row = int(rng.random() * len(points))  # many times faster than `rng.integers`
                sum_x += points[row, 0]
                sum_y += points[row, 1]
            w[run, 0] -= a * (w[run, 0] - sum_x / batch_size)
            w[run, 1] -= a * (w[run, 1] - sum_y / batch_size)
    return w


@inline_function
def update_adam(w, m, v, index, g, m_correction, v_correction):
    m[index] = 0.9 * m[index] + 0.1 * g
    v[index] = 0.999 * v[index] + 0.001 * g * g
    w[index] -= 0.01 * (m[index] * m_correction) / (np.sqrt(v[index] * v_correction) + 1e-8)


@compile_loop
def run_adam(rng, run_count, step_count):
    w, m, v = np.zeros(2 * run_count), np.zeros(2 * run_count), np.zeros(2 * run_count)
    beta1_power = beta2_power = 1.0
    for _ in range(step_count):
        # Arithmetic on subnormal numbers is slow, so the powers stop decaying.
        beta1_power = max(beta1_power * 0.9, 1e-30)
        beta2_power = max(beta2_power * 0.999, 1e-30)
        m_correction, v_correction = 1 / (1 - beta1_power), 1 / (1 - beta2_power)
        for index in range(0, 2 * run_count, 2):
            x, y = w[index], w[index + 1]
            g_x = -2 * (1 - x) - 400 * x * (y - x * x) + rng.standard_normal()
            g_y = 200 * (y - x * x) + rng.standard_normal()
            update_adam(w, m, v, index, g_x, m_correction, v_correction)
            update_adam(w, m, v, index + 1, g_y, m_correction, v_correction)
    return w.reshape(-1, 2)


@compile_loop
def run_q_learning(rng, run_count, step_count, next_states, rewards):
    """Run Q-learning with a uniformly random behavior policy, which never reads q to act."""
    state_count, action_count = rewards.shape
    tables = np.zeros((run_count, state_count, action_count))
    for run in range(run_count):
        q, state = tables[run], 0
        for _ in range(step_count):
            action = int(rng.random() * action_count)
            next_state = next_states[state, action]
            max_value = q[next_state, 0]
            for next_action in range(1, action_count):
                max_value = max(max_value, q[next_state, next_action])
            target = rewards[state, action] + 0.9 * max_value
            q[state, action] -= 0.1 * (q[state, action] - target)
            state = next_state
    return tables.reshape(run_count, -1)


LOOPS = {"cubic": run_cubic, "mean": run_mean, "adam": run_adam, "q-learning": run_q_learning}


def serve_requests() -> None:
    thread_count = os.cpu_count() or 1
    with ThreadPoolExecutor(thread_count) as pool:
        for line in sys.stdin:
            name, run_count, *raw_arguments = json.loads(line)
            arguments = [np.array(raw) if isinstance(raw, list) else raw for raw in raw_arguments]
            futures = [
                pool.submit(
                    LOOPS[name], np.random.Generator(np.random.SFC64(seed)), len(runs), *arguments
                )
                for seed, runs in enumerate(np.array_split(np.arange(run_count), thread_count))
                if len(runs)
            ]
            w = np.concatenate([future.result() for future in futures])
            print(json.dumps(w.mean(axis=0).tolist()), flush=True)


if __name__ == "__main__":
    serve_requests()
