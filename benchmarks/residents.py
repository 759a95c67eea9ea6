"""The model on simulated care-home residents: events by group, false alarms, states, and the measures of a swallow.

Usage: python benchmarks/residents.py [--model DIR] [--scan OBJ] [--first-seed N] [--share 1.0]
"""

import argparse
from pathlib import Path

import numpy as np

from swallow_export.model.folder import Model
from swallow_training.data.takes import find_takes
from swallow_training.evaluation.commissioning import admit
from swallow_training.evaluation.outcomes import evaluate
from swallow_training.evaluation.report import describe
from swallow_training.tables import table

DECLINE = 0.7
FEWEST_RISES = 3


class Runs:
    """Each run takes people whom no earlier one has had."""

    def __init__(self, model, first_seed, share):
        self.model, self.next_seed, self.share = model, first_seed, share

    def people(self, count):
        first, self.next_seed = self.next_seed, self.next_seed + 1000
        return f"people={first}-{first + max(round(count * self.share), 1) - 1}"

    def run(self, script, people, seconds, options=""):
        takes = find_takes([f"sim:{script},{people},seconds={seconds},conditions=home{options}"], {})
        admit(takes, self.model.card)
        return evaluate(takes, self.model, "auto")

    def meals(self, swallowing, count, options=""):
        return self.run("meal", self.people(count), 60, f",swallowing={swallowing}{options}")


def show(title, outcomes):
    print(f"\n## {title}\n\n{describe(outcomes)}", flush=True)


def decline(runs):
    """The same person and camera, before and after each rise has shrunk."""
    rows = []
    for swallowing in ("healthy", "impaired"):
        people, falls = runs.people(16), []
        days = [runs.run("meal", people, 70, f",swallowing={swallowing},rise_share={share}") for share in (1, DECLINE)]
        for pair in zip(*days, strict=True):
            before, after = ([mm for _, mm in outcome.tally.rises_mm if mm] for outcome in pair)
            if min(len(before), len(after)) >= FEWEST_RISES:
                falls.append(1 - np.mean(after) / np.mean(before))
        within = sum(0.2 <= fall <= 0.4 for fall in falls)
        rows.append([swallowing, len(days[0]), len(falls), within, *np.percentile(falls or [np.nan], [25, 50, 75])])
    heads = ["Group", "People", "Measured", "Read as 20 to 40%", "Lower quartile", "Median", "Upper quartile"]
    print(f"\n## A fall of {1 - DECLINE:.0%} in the rise\n\n{table(heads, rows)}", flush=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--model", type=Path)
    parser.add_argument("--scan", type=Path)
    parser.add_argument("--first-seed", type=int, default=600_000)
    parser.add_argument("--share", type=float, default=1, help="Of the usual number of people.")
    arguments = parser.parse_args()
    runs = Runs(Model.load(arguments.model), arguments.first_seed, arguments.share)

    groups = {name: runs.meals(name, count) for name, count in (("healthy", 70), ("impaired", 100), ("frail", 130))}
    meals = [outcome for outcomes in groups.values() for outcome in outcomes]
    show("Meals on generated heads", meals)
    quiet = runs.run("rest", runs.people(60), 60) + runs.run("distractions", runs.people(60), 60)
    show("The same, with rest, distractions and empty seats", meals + quiet + runs.run("empty", runs.people(100), 8))
    if arguments.scan:
        counts = ("healthy", 25), ("impaired", 40), ("frail", 50)
        show("The scanned head", [one for group in counts for one in runs.meals(*group, f",scan={arguments.scan}")])
    show("Rises of 7 to 9 mm", runs.meals("faint", 40))
    decline(runs)


if __name__ == "__main__":
    main()
