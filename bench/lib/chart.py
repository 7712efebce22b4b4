"""Draws the chart in docs/performance.md."""

from matplotlib import pyplot

OUTPUT_PATH = "build/sizes.svg"


def draw_size_chart(times: dict[int, dict[str, float]], hardware: str) -> None:
    """Plots times[edge count][device], in milliseconds, to OUTPUT_PATH. `hardware` goes in the title."""
    pyplot.rcParams["svg.fonttype"] = "none"
    figure, axes = pyplot.subplots(figsize=(7, 3.8), layout="constrained")
    for device in next(iter(times.values())):
        milliseconds = [by_device[device] for by_device in times.values()]
        axes.loglog(list(times), milliseconds, "o--" if device == "auto" else "o-", label=device)
    axes.set(title=f"cyber_rank of R-MAT, top 10: {hardware}", xlabel="links", ylabel="whole statement, ms")
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    axes.legend(title="graphrank.device")
    figure.savefig(OUTPUT_PATH, metadata={"Date": None})
    print(f"  the chart is in {OUTPUT_PATH}")
