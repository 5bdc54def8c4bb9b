"""The measurements as tables and a chart."""

from matplotlib.figure import Figure

from bench.labelled import markdown

_FACTS = ["the script, and dart-vtg", "embedding", "peak", "shortlist"]


def present(parts, folder):
    report = {name: figures for part in parts for name, figures in part.items()}
    report["ratios"] = [one for part in parts for one in part.get("ratios", [])]
    rows = [[one["what"], f"{one['target']}x", _spread(one, "x")] for one in report["ratios"]]
    tables = [markdown(["What", "Target", "Median (range)"], rows)]
    if contenders := report.get("contenders"):
        rows = [
            [name, _spread(one["queries_per_second"]), one["miou"]]
            for name, one in contenders.items()
        ]
        tables.append(markdown(["Contender", "Queries a second", "mIoU"], rows))
    if growth := report.get("growth"):
        rows = [[name, *pair] for name, pair in growth.items()]
        tables.append(markdown(["What", "Small", "Ten times as large"], rows))
    tables += [f"{key}: {report[key]}\n" for key in _FACTS if key in report]
    (folder / "speed.md").write_text(text := "\n".join(tables))
    if report["ratios"]:
        _draw(report["ratios"][::-1], folder / "speed.png")
    return text


def _spread(figures, unit=""):
    return "{median:.2f}{unit} ({least:.2f}-{most:.2f})".format(unit=unit, **figures)


def _draw(ratios, path):
    figure = Figure(figsize=(9, 1 + 0.35 * len(ratios)), layout="constrained")
    axes, names = figure.subplots(), [one["what"] for one in ratios]
    errors = [[abs(one[end] - one["median"]) for one in ratios] for end in ("least", "most")]
    axes.barh(names, [one["median"] for one in ratios], xerr=errors, color="#14a37f", ecolor="grey")
    axes.plot([one["target"] for one in ratios], names, "k|", markersize=16, label="Target")
    axes.set(xlabel="Times as fast: the median and range of the rounds")
    axes.legend(loc="lower right")
    figure.savefig(path, dpi=90)
