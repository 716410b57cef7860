"""Run seeds, and shrink each failure: python -m tests.simulation.run --seeds 5000"""

import argparse
import sys
import traceback
from collections import Counter
from pathlib import Path

from tests.simulation import variants
from tests.simulation.crowds import Crowd
from tests.simulation.ending import finish_everything, let_evictions_stop
from tests.simulation.trial import Trial, Violation
from tests.simulation.world import World

STEPS, CROWD_STEPS = 80, 200


def simulate(seed, trial=None, steps=STEPS):
    trial = trial or Trial()
    World(seed, trial).run(steps)
    _end(trial)
    return trial


def simulate_crowd(seed, trial, steps=CROWD_STEPS):
    Crowd(seed, trial.send).run(steps)
    return trial


def replay(records):
    """Put given records, and the usual ending, to every check."""
    trial = Trial()
    for record in records:
        trial.send(record)
    _end(trial)
    _vary(trial)
    return trial


def _end(trial):
    trial.inputs = list(trial.records)
    trial.looped = let_evictions_stop(trial)
    finish_everything(trial)


def _vary(trial, odds=1.0):
    variants.restarts_change_nothing(trial, odds)
    variants.views_change_nothing(trial, odds)
    variants.shortcuts_change_nothing(trial)


def shrink(records, check):
    """Drop runs of records, ever shorter, for as long as the same check fails."""
    width = len(records) // 2
    while width:
        count = len(records)
        for start in reversed(range(0, count, width)):
            fewer = records[:start] + records[start + width :]
            records = fewer if _failure(fewer, check) else records
        width = width // 2 or int(len(records) < count)
    return records


def _failure(records, check):
    try:
        replay(records)
    except Violation as violation:
        return violation if violation.check == check else None
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=1000, help="how many")
    parser.add_argument("--steps", type=int, help="actions of users in each")
    parser.add_argument("--shrink", type=Path, metavar="DIR", help="write shrunk failures here")
    parser.add_argument("--crowds", action="store_true", help="crowded cohorts; see crowds.py")
    options, failures, events, loops = parser.parse_args(), Counter(), 0, 0
    play, only = (simulate_crowd, "within_quota") if options.crowds else (simulate, None)
    steps = options.steps or (CROWD_STEPS if options.crowds else STEPS)
    for seed in range(options.first, options.first + options.seeds):
        trial = Trial(only)
        try:
            _vary(play(seed, trial, steps), odds=(0.3, 0.1, 0.03)[seed % 3])
        except Violation as violation:
            failures[violation.check] += 1
            print(f"seed {seed}: {violation}", flush=True)
            if options.shrink:
                _save(options.shrink / f"{seed}.jsonl", trial, violation)
        events, loops = events + len(trial.records), loops + trial.looped
        if (done := seed - options.first + 1) % 100 == 0 or done == options.seeds:
            print(f"{done} seeds, {events} events, {loops} known loops", flush=True)
    print(f"failures: {dict(failures) or 'none'}")
    sys.exit(bool(failures))


def _save(path, trial, violation):
    records = shrink(trial.inputs or trial.records, violation.check)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(record + b"\n" for record in records))
    print(f"{len(records)} events in {path}:")
    traceback.print_exception(_failure(records, violation.check) or violation, limit=-3)


if __name__ == "__main__":
    main()
