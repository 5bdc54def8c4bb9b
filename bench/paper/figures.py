"""The spectra of the paper's Figure 3, accuracy by entropy, and accuracy against cost."""

import numpy as np
from matplotlib.figure import Figure

from bench.paper.tables import PAPER_MIOU_BY_ENTROPY
from dart_kernels.kernel_matrix import base_kernel

ENTROPY_BINS = ["0-0.2", "0.2-0.4", "0.4-0.6", "0.6-0.8", "0.8-1"]
_EIGENVALUES_SHOWN = 30


def draw(path, all_candidates, kernel_settings, by_entropy, by_threshold):
    figure = Figure(figsize=(14, 4), layout="constrained")
    spectra, bins, costs = figure.subplots(1, 3)

    ranked = sorted(all_candidates, key=lambda candidates: candidates.spectral_entropy)
    for one in (ranked[0], ranked[-1]):
        roots = np.sqrt(one.relevance)
        kernel = (
            roots[:, None] * base_kernel(one.features, one.times_seconds, kernel_settings) * roots
        )
        shares = np.linalg.eigvalsh(kernel)[::-1][:_EIGENVALUES_SHOWN] / kernel.trace()
        words = one.query[:40].replace("$", r"\$")
        spectra.plot(shares, ".-", label=f"H = {one.spectral_entropy:.2f}: {words}")
    spectra.set(title="Spectra of an easy and a hard query", xlabel="Eigenvalue", ylabel="Share")
    spectra.legend()

    bars = bins.bar(ENTROPY_BINS, [miou or 0 for _, miou in by_entropy], label="Measured")
    bins.bar_label(bars, [f"n = {count}" for count, _ in by_entropy])
    bins.plot(ENTROPY_BINS, PAPER_MIOU_BY_ENTROPY, "k.--", label="The paper")
    bins.set(title="The fast path by difficulty", xlabel="Spectral entropy", ylabel="mIoU")
    bins.legend()

    thresholds, tokens, mious = zip(*by_threshold, strict=True)
    costs.plot(tokens, mious, color="grey", zorder=0)
    figure.colorbar(costs.scatter(tokens, mious, c=thresholds), label="Threshold")
    costs.set(title="Accuracy against cost", xlabel="Tokens generated a query", ylabel="mIoU")
    figure.savefig(path, dpi=100)
