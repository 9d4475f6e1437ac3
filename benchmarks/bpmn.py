"""BPMN models on odf beside SpiffWorkflow saved after each step, and a multi-instance task at two sizes."""

import argparse
import statistics

from peer_env import drive

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--records", type=int, default=4000, help="for the five-task models")
parser.add_argument(
    "--items", type=int, default=1000, help="the smaller multi-instance; the larger has ten times as many"
)
parser.add_argument("--runs", type=int, default=3, help="each figure is the median of so many")
args = parser.parse_args()


def rate(driver, records, variant=""):
    runs = (drive(driver, "--records", records, "--variant", variant) for _ in range(args.runs))
    return statistics.median(run["value"] for run in runs)


spiff = rate("on_spiff", args.records)
print(f"{'Five tasks':<30}{'records/s':>12}{'against Spiff':>15}")
print(f"{'SpiffWorkflow, script tasks':<30}{spiff:>12,.0f}")
for variant in ("service", "script"):
    ours = rate("bpmn_on_odf", args.records, variant)
    print(f"{f'odf, {variant} tasks':<30}{ours:>12,.0f}{ours / spiff:>14.1f}x")

sizes = args.items, args.items * 10
print(f"\n{'Multi-instance, us an item':<30}{sizes[0]:>12,}{sizes[1]:>15,}")
for variant in ("service", "script"):
    small, large = (1e6 / rate("bpmn_on_odf", size, f"each-{variant}") for size in sizes)
    print(f"{f'odf, {variant} task':<30}{small:>12,.0f}{large:>15,.0f}")
